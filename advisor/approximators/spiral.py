"""The one-weight approximator on which on-policy TD(0) diverges (Tsitsiklis and Van Roy 1997)."""

import math

import numpy as np

from advisor.approximators.dense import dense_model
from advisor.approximators.interface import Approximator, Model
from advisor.kernels import Floats, Indices, kernel
from advisor.parameters import Params
from advisor.preprocessing.adapter import Inputs
from metafeatures import Profile

GROWTH, _TURN = 0.05, math.sqrt(3) / 2


def _build(_params: Params, _inputs: Inputs, _outputs: int, _rng: np.random.Generator) -> Model:
    return dense_model(_value, 1, 1, 1)._replace(gradient=_slope.address(), linear=False)


@kernel
def _value(model: Model, inputs: Floats, outputs: Floats) -> None:
    """The slope is divided by the squared size of the spiral once that passes 1.

    That factor is the same in every state, so the path is unchanged. Without it, sampled steps soon span whole turns.
    """
    angle, size = _TURN * model.weights[0], math.exp(GROWTH * model.weights[0])
    x, y = inputs[0], math.sqrt(3) * inputs[1]
    outputs[0] = size * (x * math.cos(angle) + y * math.sin(angle))
    slope = GROWTH * outputs[0] + _TURN * size * (y * math.cos(angle) - x * math.sin(angle))
    model.features[0] = slope / max(1.0, size * size)


@kernel
def _slope(model: Model, output_weights: Floats, blocks: Indices, values: Floats) -> int:
    blocks[0], values[0] = 0, output_weights[0] * model.features[0]
    return 1


def _objection(params: Params, profile: Profile) -> str | None:
    fits = (profile.state_dimension, profile.action_values, profile.action_dimension, params["history"]) == (2, 1, 1, 1)
    return None if fits else "it is made for advisor/Spiral-v0"


SPIRAL = Approximator(
    name="spiral",
    summary="One weight, which turns and widens a spiral of values",
    revision=1,
    kinds=frozenset({"differentiable"}),
    parameters=(),
    boxed=False,
    build=_build,
    weight_count=lambda *_: 1,
    kernels=(_value, _slope),
    objection=_objection,
    listed=False,
)
