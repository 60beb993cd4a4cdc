"""From a learner's decision to a canonical action, under the mask.

A decision has one entry for each head. A head is a choice among several outputs, or one output read as a number.
An action grid gives any action space a single head, whose choices are the grid's rows.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from advisor.kernels import Bools, Doubles, DoubleTable, Floats, Ints, helper
from advisor.kernels.vectormath import clip

MOST_GRID_ROWS = 256


class Decoder(NamedTuple):
    levels: Ints  # of each part of the action; 0 for a number
    heads: Ints  # the choices of each head; 0 for a number
    grid: DoubleTable  # no rows when each part has its own head
    masked: bool
    squashes: bool  # whether a number passes through tanh rather than being clipped
    allowed: Bools  # one flag for each output of the heads
    decision: Floats
    action: Doubles  # the last one
    probabilities: Floats  # room for those of one head


def build_decoder(levels: Ints, heads: Ints, grid: DoubleTable, masked: bool, squashes: bool) -> Decoder:
    allowed, decision = np.ones(np.maximum(heads, 1).sum(), bool), np.zeros(len(heads), np.float32)
    return Decoder(
        levels,
        heads,
        grid,
        masked,
        squashes,
        allowed,
        decision,
        np.zeros(len(levels)),
        np.zeros(heads.max(), np.float32),
    )


def action_grid(levels: Ints, points: int) -> DoubleTable:
    """Every combination, with `points` values for each number, or a sample of them where there are too many."""
    axes = [np.arange(count, dtype=float) if count else np.linspace(-1, 1, points) for count in levels]
    if len(axes) == 1 or math.prod(map(len, axes)) <= MOST_GRID_ROWS:
        return np.array(list(itertools.product(*axes)))
    rng, rows = np.random.default_rng(0), max(MOST_GRID_ROWS, *map(len, axes))
    sample = np.column_stack([rng.permutation(np.resize(axis, rows)) for axis in axes])
    return np.unique(np.vstack([np.zeros(len(axes)), sample]), axis=0)


@helper
def is_legal(decoder: Decoder, action: Doubles, mask: Bools) -> bool:
    at = 0
    for part in range(len(action)):
        if decoder.levels[part] and not mask[at + int(action[part])]:
            return False
        at += decoder.levels[part]
    return True


@helper
def apply_mask(decoder: Decoder, mask: Bools) -> None:
    """Set which outputs are allowed. A head left with none gets all, and `decode` mends what it picks."""
    for row in range(len(decoder.grid)):
        decoder.allowed[row] = is_legal(decoder, decoder.grid[row], mask)
    output = at = 0
    for head in range(len(decoder.heads)):
        choices, any_allowed = decoder.heads[head], False
        for i in range(choices):
            if len(decoder.grid) == 0:
                decoder.allowed[output + i] = mask[at + i]
            any_allowed |= decoder.allowed[output + i]
        for i in range(0 if any_allowed else choices):
            decoder.allowed[output + i] = True
        output += max(choices, 1)
        at += decoder.levels[head]


@helper
def decode(decoder: Decoder, mask: Bools) -> None:
    at = 0
    for part in range(len(decoder.action)):
        levels = decoder.levels[part]
        if len(decoder.grid):
            value = decoder.grid[int(decoder.decision[0]), part]
        else:
            value = np.float64(decoder.decision[part])
            if decoder.heads[part] == 0:
                value = 0.0 if np.isnan(value) else math.tanh(value) if decoder.squashes else clip(value, -1.0, 1.0)
                if levels:
                    value = np.rint((value + 1) / 2 * (levels - 1))
        if decoder.masked and levels:
            value = float(_nearest_legal(mask[at : at + levels], int(value)))
        decoder.action[part] = value
        at += levels


@helper
def _nearest_legal(legal: Bools, wanted: int) -> int:
    for distance in range(len(legal)):
        if wanted >= distance and legal[wanted - distance]:
            return wanted - distance
        if wanted + distance < len(legal) and legal[wanted + distance]:
            return wanted + distance
    return wanted


@helper
def best_choice(outputs: Floats, allowed: Bools) -> int:
    """The first of the best, and an allowed one even among NaNs."""
    best = -1
    for i in range(len(allowed)):
        if allowed[i] and (best < 0 or outputs[i] > outputs[best]):
            best = i
    return best


@helper
def decide_greedily(decoder: Decoder, outputs: Floats) -> None:
    at = 0
    for head in range(len(decoder.heads)):
        end = at + max(decoder.heads[head], 1)
        decoder.decision[head] = (
            best_choice(outputs[at:end], decoder.allowed[at:end]) if decoder.heads[head] else outputs[at]
        )
        at = end
