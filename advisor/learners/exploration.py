"""Choosing among action values."""

from advisor.adapters.decisions import Decoder, best_choice
from advisor.kernels import Bools, Floats, Rng, helper
from advisor.parameters import Params


@helper
def epsilon_greedy(values: Floats, allowed: Bools, epsilon: float, rng: Rng) -> tuple[int, int]:
    """The choice, and a best one. Ties are broken at random."""
    best = best_choice(values, allowed)
    explores = epsilon > 0 and rng.random() < epsilon
    candidates = 0
    for i in range(len(allowed)):
        candidates += allowed[i] & (explores | (values[i] == values[best]))
    if candidates > 1:
        left = int(rng.random() * candidates)
        for i in range(len(allowed)):
            left -= allowed[i] & (explores | (values[i] == values[best]))
            if left < 0:
                return i, best
    return best, best


def explore_greedily(params: Params, decoder: Decoder, values: Floats, rng: Rng, epsilon: str = "epsilon") -> None:
    decoder.decision[0] = epsilon_greedy(values, decoder.allowed, params[epsilon], rng)[0]
