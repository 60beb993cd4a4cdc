"""A network with a gated recurrent layer, for tasks whose observation hides part of the state."""

from advisor.approximators.networks import (
    ACTIVATION,
    LAYER_NORM,
    dense_layers,
    dense_weight_count,
    net_arch,
    network_approximator,
)
from advisor.nn import layout
from advisor.nn.layout import DENSE, LayerSpec
from advisor.parameters import Parameter, Params
from advisor.preprocessing.adapter import STATE_SIZE, Inputs


def _layers(params: Params, inputs: Inputs, outputs: int) -> list[LayerSpec]:
    size = inputs.state_size
    gates = LayerSpec(DENSE, len(inputs.levels), 3 * size)
    return [gates, LayerSpec(layout.RECURRENT, 3 * size, size), *dense_layers(params, size, outputs)]


def _weight_count(params: Params, inputs: int, outputs: int) -> int:
    size = params[STATE_SIZE.name]
    return 3 * size * (inputs + outputs + size + 2) + dense_weight_count(params, size, outputs)


RECURRENT = network_approximator(
    _layers,
    (DENSE, layout.RECURRENT),
    name="recurrent",
    summary="A network with memory, for observations that hide part of the state",
    revision=1,
    kinds=frozenset({"recurrent"}),
    parameters=(
        STATE_SIZE,
        Parameter("sequence_length", 64, "Decisions through which a gradient goes back", 1, 4096),
        net_arch([64]),
        ACTIVATION,
        LAYER_NORM,
    ),
    weight_count=_weight_count,
)
