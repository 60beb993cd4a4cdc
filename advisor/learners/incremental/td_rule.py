"""The TD(λ) update of one output, for control and for prediction."""

from typing import NamedTuple

import numpy as np

from advisor.approximators.gradients import (
    Gradient,
    add_to,
    differentiate,
    differentiate_one,
    inner,
    new_gradient,
    write,
)
from advisor.approximators.interface import Model
from advisor.kernels import Doubles, Floats, helper
from advisor.learners.incremental.step_sizes import ALL_SCHEDULES, ALPHA, Schedule, build_schedule, next_share
from advisor.learners.incremental.traces import (
    LAMBDA,
    NEGLIGIBLE,
    Traces,
    accumulate,
    apply,
    build_traces,
    clear,
    decay,
    overlap,
    scale,
)
from advisor.parameters import Parameter, Params

TRACE = Parameter(
    "trace",
    "auto",
    "Kind of trace; auto is replacing on table and tiles, and accumulating elsewhere",
    words=("auto", "accumulating", "replacing", "true-online"),
    needs={"replacing": "gridded", "true-online": "linear"},
)
TD_PARAMETERS = (ALPHA, LAMBDA, TRACE, *ALL_SCHEDULES)
_STEP, _SHARE, _VALUE, _DRIFT = range(4)


class TdRule(NamedTuple):
    traces: Traces  # they hold each visit's share of α
    schedule: Schedule
    latest: Gradient
    ahead: Gradient
    true_online: bool
    limits_itself: bool
    writes: bool
    state: Doubles


def build_td_rule(params: Params, model: Model, outputs: int, writes: bool, negligible: float = NEGLIGIBLE) -> TdRule:
    trace = params["trace"]
    replacing = trace == "replacing" or (trace == "auto" and model.linear and model.block == 1)
    return TdRule(
        build_traces(model, params["gamma"] * params["lambda"], replacing, negligible),
        build_schedule(params, model),
        new_gradient(model, outputs),
        new_gradient(model, outputs),
        trace == "true-online" and not writes,
        params["step_size"] == "self-limiting",
        writes,
        np.array([params["alpha"] * model.rate, 1, 0, 0], float),
    )


@helper
def visit(rule: TdRule, model: Model, outputs: Floats, output: int, before: float, ratio: float) -> None:
    """Make an output at the model's last inputs eligible. `before` is its value before the last update."""
    state, traces, size = rule.state, rule.traces, model.block
    differentiate_one(rule.latest, model, output)
    state[_VALUE] = inner(rule.latest, size, model.weights) if model.linear else outputs[output]
    state[_SHARE] = share = next_share(rule.schedule, model, output, 1.0)
    if rule.true_online:  # van Seijen et al. 2016
        state[_DRIFT] = state[_VALUE] - before
        share *= 1 - state[_STEP] * overlap(traces, rule.latest, size)
    if ratio == 0:
        clear(traces)
    elif ratio != 1:
        scale(traces, size, ratio)
    state[_SHARE] *= ratio
    if not rule.writes:
        accumulate(traces, rule.latest, size, share * ratio)


@helper
def limit_step(rule: TdRule, model: Model, next_weights: Floats, discount: float) -> None:
    """α ≤ 1 / |z·(γx' − x)| from now on (Dabney and Barto 2012), where x' belongs to this mix of the last outputs."""
    product = -overlap(rule.traces, rule.latest, model.block)
    if discount:
        differentiate(rule.ahead, model, next_weights)
        product += discount * overlap(rule.traces, rule.ahead, model.block)
    if rule.state[_STEP] * abs(product) > 1:
        rule.state[_STEP] = 1 / abs(product)


@helper
def td_update(rule: TdRule, model: Model, target: float) -> float:
    """Return the error."""
    state, size = rule.state, model.block
    error = target - state[_VALUE]
    apply(rule.traces, model, rule.latest, state[_STEP] * (error + state[_DRIFT]))
    if rule.true_online:
        add_to(model.weights, -state[_STEP] * state[_SHARE] * state[_DRIFT], rule.latest, size)
    if rule.writes and state[_SHARE]:  # the latest visit takes the target itself, and only earlier ones the error
        write(model, rule.latest, target, state[_STEP] * state[_SHARE])
        accumulate(rule.traces, rule.latest, size, state[_SHARE])
    decay(rule.traces, size)
    return error
