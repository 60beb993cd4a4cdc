"""SARSA(λ) (Rummery and Niranjan 1994): bootstrap from the action that is taken next."""

from advisor.kernels import Floats, kernel
from advisor.learners.temporal_difference import td_learner


@kernel
def _chosen_value(values: Floats, chosen: int, best: int) -> float:
    return values[chosen]


SARSA = td_learner("sarsa", "On-policy temporal differences with traces", 1, _chosen_value, cuts_traces=False)
