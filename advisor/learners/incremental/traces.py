"""Eligibility traces, kept only for the blocks of weights that recent gradients touched."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from advisor.approximators.gradients import Gradient
from advisor.approximators.interface import Model
from advisor.kernels import Floats, Indices, Ints, helper
from advisor.kernels.vectormath import add_scaled, copy, dot, fill
from advisor.parameters import Parameter, Span

LAMBDA = Parameter("lambda", 0.8, "Decay of the eligibility traces", 0, 1, Span(0, 0.98))
NEGLIGIBLE = 0.01  # by default, a trace is dropped once it has decayed to this share
_COUNT, _AGE = range(2)
_SWEEP_EVERY = 8


class Traces(NamedTuple):
    decay: float
    negligible: float
    replacing: bool
    slots: Indices  # for each block of weights, its place in `blocks` plus one, or 0
    blocks: Indices
    values: Floats
    freshness: Floats  # of each block: the decay since it was last touched
    counts: Ints


def build_traces(model: Model, decay: float, replacing: bool = False, negligible: float = NEGLIGIBLE) -> Traces:
    total = len(model.weights) // model.block
    lifetime = total if decay >= 1 else math.log(negligible) / math.log(max(decay, 1e-9)) + 3 * _SWEEP_EVERY
    capacity = int(min(total, model.most_blocks * lifetime))
    return Traces(
        decay,
        negligible,
        replacing,
        np.zeros(total, np.uint32),
        np.zeros(capacity, np.uint32),
        np.zeros(capacity * model.block, f32),
        np.zeros(capacity, f32),
        np.zeros(2, np.int64),
    )


@helper
def accumulate(traces: Traces, gradient: Gradient, size: int, share: float) -> None:
    """z += share·∇, or z = share·∇ where a replacing trace is touched."""
    count = traces.counts[_COUNT]
    for i in range(gradient.touched[0]):
        block = gradient.blocks[i]
        unseen = traces.slots[block] == 0
        if unseen:
            traces.blocks[count] = block
            count += 1
            traces.slots[block] = count
        slot = np.uint32(traces.slots[block] - 1)
        traces.freshness[slot] = 1
        if size == 1:
            kept = f32(0) if unseen or traces.replacing else traces.values[slot]
            traces.values[slot] = kept + f32(share) * gradient.values[i]
        else:
            row = traces.values[slot * size : (slot + 1) * size]
            if unseen:
                fill(row, 0)
            add_scaled(row, share, gradient.values[i * size : (i + 1) * size])
    traces.counts[_COUNT] = count


@helper
def overlap(traces: Traces, gradient: Gradient, size: int) -> float:
    """z·∇"""
    total = f32(0)
    for i in range(gradient.touched[0]):
        slot = np.int64(traces.slots[gradient.blocks[i]]) - 1
        if slot >= 0 and size == 1:
            total += gradient.values[i] * traces.values[slot]
        elif slot >= 0:
            total += dot(gradient.values[i * size : (i + 1) * size], traces.values[slot * size :])
    return float(total)


@helper
def apply(traces: Traces, model: Model, latest: Gradient, step: float) -> None:
    """w += step·z. A network's step shrinks where it would overshoot at the latest inputs."""
    size, weights, values = model.block, model.weights, traces.values
    if not model.linear:
        step /= max(1.0, model.rate * abs(overlap(traces, latest, size)))
    if size == 1:
        for i in range(traces.counts[_COUNT]):
            weights[traces.blocks[i]] += f32(step) * values[i]
    else:
        for i in range(traces.counts[_COUNT]):
            add_scaled(weights[traces.blocks[i] * size :], step, values[i * size : (i + 1) * size])


@helper
def scale(traces: Traces, size: int, factor: float) -> None:
    for i in range(traces.counts[_COUNT] * size):
        traces.values[i] *= f32(factor)


@helper
def decay(traces: Traces, size: int) -> None:
    if traces.decay < traces.negligible:
        clear(traces)
        return
    scale(traces, size, traces.decay)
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
        keep = freshness >= traces.negligible
        traces.blocks[kept], traces.freshness[kept] = block, freshness * ageing
        traces.slots[block] = (kept + 1) * keep
        if size == 1:
            traces.values[kept] = traces.values[i]
        elif kept != i:
            copy(traces.values[i * size : (i + 1) * size], traces.values[kept * size :])
        kept += keep
    traces.counts[_COUNT] = kept
