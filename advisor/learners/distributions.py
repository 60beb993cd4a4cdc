"""Stochastic policies: a masked softmax for each choice, and a Gaussian for each number.

The outputs are the heads' logits and means in order, then the logarithm of each Gaussian's deviation. A
shared network's value comes last.
"""

import math

import numpy as np

from advisor.kernels import Bools, Floats, Ints, Rng, helper
from advisor.kernels.vectormath import clip
from advisor.learners.choosing import draw, softmax
from advisor.parameters import Parameter, Params
from advisor.preprocessing.decisions import Decoder, best_choice

LEAST_LOG_DEVIATION, MOST_LOG_DEVIATION = -20.0, 2.0
_NARROWEST, _WIDEST = -3.0, 1.0  # logarithms between which an incremental learner's deviation learns
HALF_LOG_TWO_PI = math.log(2 * math.pi) / 2

ORDERED_ACTIONS = Parameter(
    "ordered_actions", False, "Treat discrete actions as numbers, such as how many to order", search=(False, True)
)


SHARED_NETWORK = Parameter("shared_network", False, "One network gives both the policy and the value")


def output_count(decoder: Decoder, params: Params) -> int:
    return len(decoder.allowed) + int((decoder.heads == 0).sum()) + params.get(SHARED_NETWORK.name, 0)


@helper
def log_deviation(output: float) -> float:
    return clip(np.float64(output), LEAST_LOG_DEVIATION, MOST_LOG_DEVIATION)


@helper
def sample(decoder: Decoder, outputs: Floats, sharpness: float, rng: Rng) -> None:
    at, spread = 0, len(decoder.allowed)
    for head in range(len(decoder.heads)):
        end = at + max(decoder.heads[head], 1)
        if decoder.heads[head]:
            softmax(outputs[at:end], decoder.allowed[at:end], sharpness, decoder.probabilities)
            decoder.decision[head] = draw(decoder.probabilities, decoder.allowed[at:end], rng)
        else:
            decoder.decision[head] = outputs[at] + math.exp(log_deviation(outputs[spread])) * rng.standard_normal()
            spread += 1
        at = end


@helper
def log_probability(heads: Ints, allowed: Bools, outputs: Floats, decision: Floats, gradient: Floats) -> float:
    """Also writes its gradient with respect to the outputs."""
    total, at, spread = 0.0, 0, len(allowed)
    for head in range(len(heads)):
        end = at + max(heads[head], 1)
        if heads[head]:
            top, mass = outputs[at + best_choice(outputs[at:end], allowed[at:end])], np.float32(0)
            for i in range(at, end):
                gradient[i] = np.exp(outputs[i] - top) if allowed[i] else 0
                mass += gradient[i]
            for i in range(at, end):
                gradient[i] /= -mass
            gradient[at + int(decision[head])] += 1
            total += outputs[at + int(decision[head])] - top - np.log(mass)
        else:
            logarithm = log_deviation(outputs[spread])
            precision = math.exp(-logarithm)
            z = (decision[head] - outputs[at]) * precision
            gradient[at], gradient[spread] = z * precision, z * z - 1
            total -= z * z / 2 + logarithm + HALF_LOG_TWO_PI
            spread += 1
        at = end
    return total


@helper
def natural_score(heads: Ints, allowed: Bools, outputs: Floats, decision: Floats, score: Floats) -> None:
    """∇ log π with respect to the outputs. A Gaussian's is the natural one, which stays bounded as it narrows."""
    at, spread = 0, len(allowed)
    for head in range(len(heads)):
        end = at + max(heads[head], 1)
        if heads[head]:
            softmax(outputs[at:end], allowed[at:end], 1.0, score[at:end])
            for i in range(at, end):
                score[i] = (i == at + int(decision[head])) - score[i]
        else:
            logarithm = log_deviation(outputs[spread])
            score[at] = decision[head] - outputs[at]
            z = score[at] * math.exp(-logarithm)
            score[spread] = (z * z - 1) / 2 if _NARROWEST < logarithm < _WIDEST else 0.0
            spread += 1
        at = end


@helper
def weigh(heads: Ints, decision: Floats, gradient: Floats, weight: float, entropy_weight: float) -> None:
    """Turn ∇ log π into weight · ∇ log π + entropy_weight · ∇ entropy."""
    at = 0
    for head in range(len(heads)):
        end, chosen, entropy = at + max(heads[head], 1), at + int(decision[head]), 0.0
        if heads[head] and entropy_weight:
            for i in range(at, end):
                entropy -= _p_log_p((i == chosen) - gradient[i])
        for i in range(at, end):
            probability = (i == chosen) - gradient[i]
            slope = -_p_log_p(probability) - probability * entropy if heads[head] and entropy_weight else 0.0
            gradient[i] = weight * gradient[i] + entropy_weight * slope
        at = end
    for i in range(at, len(gradient)):
        gradient[i] = weight * gradient[i] + entropy_weight


@helper
def _p_log_p(probability: float) -> float:
    return probability * math.log(probability) if probability > 0 else 0.0


def by_sampling(_params: Params) -> tuple[float, float]:
    return 0.0, 1.0
