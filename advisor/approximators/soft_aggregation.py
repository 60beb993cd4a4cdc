"""Soft state aggregation (Singh, Jaakkola and Jordan 1995): a value for each cluster, mixed by fixed memberships."""

from dataclasses import replace

import numpy as np

from advisor.approximators.dense import MOST_FEATURES, dense_gradient, dense_model, too_many_inputs
from advisor.approximators.interface import Approximator, Model, read_out
from advisor.approximators.rbf import RESOLUTION, WIDTH, place_bumps, squared_distances, to_bumps
from advisor.kernels import Bools, Floats, Indices, helper, kernel
from advisor.parameters import Params, Span
from advisor.preprocessing.adapter import Inputs


def _build(params: Params, inputs: Inputs, outputs: int, rng: np.random.Generator) -> Model:
    bumps = place_bumps(params, len(inputs.levels), MOST_FEATURES, rng)
    model = dense_model(_outputs, (len(bumps) - 1) // len(inputs.levels), outputs, 1, bumps)
    return model._replace(write=_write.address())


@kernel
def _outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    squared_distances(inputs, model.constants, model.features)
    to_bumps(model.features, model.constants[-1], unit_length=False)
    read_out(model, outputs)


@kernel
def _write(model: Model, blocks: Indices, memberships: Floats, target: float, alpha: float) -> None:
    """The mean of the paper's update over the cluster that it draws."""
    values, aim, share = model.weights[blocks[0] * model.block :], np.float32(target), np.float32(min(alpha, 1.0))
    for i in range(model.block):
        values[i] += share * memberships[i] * (aim - values[i])


@helper
def mean_of_best(model: Model, allowed: Bools) -> float:
    """Each cluster's best value, mixed by the last memberships."""
    total = np.float32(0)
    for i in range(model.block):
        if model.features[i] > 0:
            best = np.float32(-np.inf)
            for output in range(len(allowed)):
                best = max(best, model.weights[output * model.block + i]) if allowed[output] else best
            total += model.features[i] * best
    return float(total)


SOFT_AGGREGATION = Approximator(
    name="soft-aggregation",
    summary="Clusters with soft memberships: Q-learning cannot diverge on it",
    revision=1,
    kinds=frozenset({"differentiable", "linear", "writable"}),
    parameters=(replace(RESOLUTION, default=12), replace(WIDTH, default=0.35, search=Span(0.15, 0.8, log=True))),
    boxed=True,
    build=_build,
    weight_count=lambda params, inputs, outputs: min(MOST_FEATURES, params["resolution"] ** inputs) * outputs,
    kernels=(_outputs, dense_gradient, _write),
    objection=too_many_inputs,
)
