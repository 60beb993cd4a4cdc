"""Eligibility traces, kept only for the blocks of weights that recent gradients touched."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from advisor.approximators.interface import Model, call_gradient
from advisor.kernels import Floats, Indices, Ints, helper
from advisor.kernels.vectormath import add_scaled, copy, dot

NEGLIGIBLE = 0.01  # a trace is dropped once it has decayed to this share
_COUNT, _NEW, _AGE = range(3)
_SWEEP_EVERY = 8


class Traces(NamedTuple):
    decay: float
    replacing: bool
    slots: Indices  # for each block of weights, its place in `blocks` plus one, or 0
    blocks: Indices
    values: Floats
    freshness: Floats  # of each block: the decay since it was last touched
    new_blocks: Indices  # the latest gradient
    new_values: Floats
    counts: Ints


def build_traces(model: Model, decay: float, replacing: bool = False) -> Traces:
    total = len(model.weights) // model.block
    lifetime = total if decay >= 1 else math.log(NEGLIGIBLE) / math.log(max(decay, 1e-9)) + 3 * _SWEEP_EVERY
    capacity = int(min(total, model.most_blocks * lifetime))
    return Traces(
        decay,
        replacing,
        np.zeros(total, np.uint32),
        np.zeros(capacity, np.uint32),
        np.zeros(capacity * model.block, f32),
        np.zeros(capacity, f32),
        np.zeros(model.most_blocks, np.uint32),
        np.zeros(model.most_blocks * model.block, f32),
        np.zeros(3, np.int64),
    )


@helper
def add_gradient(traces: Traces, model: Model, output_weights: Floats) -> None:
    """z += ∇(output_weights · outputs) at the model's last inputs, or z = ∇ where a replacing trace is touched."""
    new = call_gradient(model.gradient, model, output_weights, traces.new_blocks, traces.new_values)
    count, size = traces.counts[_COUNT], model.block
    for i in range(new):
        block = traces.new_blocks[i]
        unseen = traces.slots[block] == 0
        if unseen:
            traces.blocks[count] = block
            count += 1
            traces.slots[block] = count
        slot = np.uint32(traces.slots[block] - 1)
        traces.freshness[slot] = 1
        if size == 1:
            traces.values[slot] = traces.new_values[i] + (f32(0) if unseen or traces.replacing else traces.values[slot])
        elif unseen:
            copy(traces.new_values[i * size : (i + 1) * size], traces.values[slot * size :])
        else:
            add_scaled(traces.values[slot * size :], 1, traces.new_values[i * size : (i + 1) * size])
    traces.counts[_COUNT], traces.counts[_NEW] = count, new


@helper
def linear_output(traces: Traces, model: Model) -> float:
    """w·∇ for the latest gradient: a linear model's output at today's weights, without finding its features again."""
    total, size = f32(0), model.block
    for i in range(traces.counts[_NEW]):
        if size == 1:
            total += traces.new_values[i] * model.weights[traces.new_blocks[i]]
        else:
            total += dot(traces.new_values[i * size : (i + 1) * size], model.weights[traces.new_blocks[i] * size :])
    return float(total)


@helper
def apply_and_decay(traces: Traces, model: Model, step: float) -> None:
    """w += step·z, then z *= decay.

    A network's gradient grows with its weights, so its step shrinks where it would overshoot (Dabney and Barto 2012).
    """
    count, size, decay = traces.counts[_COUNT], model.block, f32(traces.decay)
    weights, values = model.weights, traces.values
    if not model.linear:
        step /= max(1.0, model.rate * abs(dot(traces.new_values, values)))
    if size == 1:
        for i in range(count):
            weights[traces.blocks[i]] += f32(step) * values[i]
    else:
        for i in range(count):
            add_scaled(weights[traces.blocks[i] * size :], step, values[i * size : (i + 1) * size])
    if decay < NEGLIGIBLE:
        clear(traces)
        return
    for i in range(count * size):
        values[i] *= decay
    traces.counts[_AGE] += 1
    if traces.counts[_AGE] % _SWEEP_EVERY == 0:
        _drop_decayed(traces, size)


@helper
def clear(traces: Traces) -> None:
    for i in range(traces.counts[_COUNT]):
        traces.slots[traces.blocks[i]] = 0
    traces.counts[_COUNT] = 0


@helper
def _drop_decayed(traces: Traces, size: int) -> None:
    """Freshness ages only here, after the test, so a block is never dropped early."""
    ageing = f32(traces.decay**_SWEEP_EVERY)
    kept = 0
    for i in range(traces.counts[_COUNT]):
        block, freshness = traces.blocks[i], traces.freshness[i]
        keep = freshness >= NEGLIGIBLE
        traces.blocks[kept], traces.freshness[kept] = block, freshness * ageing
        traces.slots[block] = (kept + 1) * keep
        if size == 1:
            traces.values[kept] = traces.values[i]
        elif kept != i:
            copy(traces.values[i * size : (i + 1) * size], traces.values[kept * size :])
        kept += keep
    traces.counts[_COUNT] = kept
