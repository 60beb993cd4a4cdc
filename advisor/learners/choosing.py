"""The two ways to choose among preferences: nearly greedily, or by their softmax."""

import numpy as np
from numpy import float32 as f32

from advisor.kernels import Bools, Doubles, Floats, Rng, helper
from advisor.kernels.vectormath import exp_negative
from advisor.preprocessing.decisions import best_choice


@helper
def epsilon_greedy(values: Floats, allowed: Bools, epsilon: float, rng: Rng) -> int:
    """Ties are broken at random."""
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
                return i
    return best


@helper
def epsilon_probabilities(values: Floats, allowed: Bools, epsilon: float, probabilities: Floats) -> None:
    best, legal, ties = values[best_choice(values, allowed)], 0, 0
    for i in range(len(allowed)):
        legal += allowed[i]
        ties += allowed[i] & (values[i] == best)
    for i in range(len(allowed)):
        probabilities[i] = allowed[i] * (epsilon / legal + (values[i] == best) * (1 - epsilon) / ties)


@helper
def softmax(values: Floats, allowed: Bools, sharpness: float, probabilities: Floats) -> None:
    top, total = f32(-np.inf), f32(0)
    for i in range(len(allowed)):
        top = max(top, values[i]) if allowed[i] else top
    for i in range(len(allowed)):
        probabilities[i] = exp_negative(f32(sharpness) * (top - values[i])) if allowed[i] else f32(0)
        total += probabilities[i]
    for i in range(len(allowed)):
        probabilities[i] /= total


@helper
def draw(probabilities: Floats | Doubles, allowed: Bools, rng: Rng) -> int:
    """An allowed choice even among NaNs, and never one of probability 0 through rounding."""
    left, chosen = rng.random(), -1
    for i in range(len(allowed)):
        chosen = i if allowed[i] & ((chosen < 0) | ((left >= 0) & (probabilities[i] > 0))) else chosen
        left -= probabilities[i]
    return chosen
