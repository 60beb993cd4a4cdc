"""The parameter `step_size`: how α changes as learning goes on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from advisor.approximators.interface import Model
from advisor.kernels import Doubles, Floats, helper
from advisor.parameters import Parameter, Params, Span

ALPHA = Parameter("alpha", 0.2, "Step size; 1 corrects one error fully", 0, 100, Span(0.003, 1, log=True))
_SCHEDULE = Parameter(
    "step_size",
    "constant",
    "Whether α falls with time, falls with each state's visits, or is cut where it would overshoot",
    words=("constant", "decaying", "averaging", "self-limiting"),
    needs={"averaging": "gridded", "self-limiting": "differentiable"},
)
_HALF_LIVES = (
    Parameter(
        "decay_steps",
        50_000.0,
        "Updates after which α is halved",
        1,
        search=Span(3e3, 1e7, log=True),
        when=("step_size", "decaying"),
    ),
    Parameter(
        "decay_visits",
        100.0,
        "Visits after which α is halved. With α = 1, 1 gives the sample mean",
        1e-3,
        search=Span(3, 3e4, log=True),
        when=("step_size", "averaging"),
    ),
)
ALL_SCHEDULES = (_SCHEDULE, *_HALF_LIVES)
SCHEDULES = (
    replace(_SCHEDULE, meaning="Whether α falls with time, or with each state's visits", words=_SCHEDULE.words[:3]),
    *_HALF_LIVES,
)


class Schedule(NamedTuple):
    slowing: float  # 1 / the half-life, or 0
    visits: Floats  # of each weight, if they are counted
    updates: Doubles  # one entry


def build_schedule(params: Params, model: Model) -> Schedule:
    half_life = next((params[item.name] for item in _HALF_LIVES if item.matters(params)), np.inf)
    visits = np.zeros(len(model.weights) if params["step_size"] == "averaging" else 0, np.float32)
    return Schedule(1 / half_life, visits, np.zeros(1))


@helper
def next_share(schedule: Schedule, model: Model, output: int, weight: float) -> float:
    """The share of α for an update of this output at the model's last inputs, which counts as `weight` visits."""
    if not schedule.slowing:
        return 1.0
    count = 0.0
    if len(schedule.visits):
        for cell in model.active:
            count += schedule.visits[cell + output] / len(model.active)
            schedule.visits[cell + output] += weight
    else:
        count = schedule.updates[0]
        schedule.updates[0] += 1
    return 1 / (1 + schedule.slowing * count)
