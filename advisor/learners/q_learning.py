"""Q(λ) (Watkins 1989): bootstrap from the best action, and cut the traces after any other."""

from advisor.kernels import Floats, kernel
from advisor.learners.temporal_difference import td_learner


@kernel
def _best_value(values: Floats, chosen: int, best: int) -> float:
    return values[best]


Q_LEARNING = td_learner("q-learning", "Off-policy temporal differences with traces", 1, _best_value, cuts_traces=True)
