"""A multilayer perceptron."""

from advisor.approximators.networks import (
    ACTIVATION,
    LAYER_NORM,
    dense_layers,
    dense_weight_count,
    net_arch,
    network_approximator,
)
from advisor.nn.layout import DENSE

MLP = network_approximator(
    lambda params, inputs, outputs: dense_layers(params, len(inputs.levels), outputs),
    (DENSE,),
    name="mlp",
    summary="A neural network: global, and for many inputs",
    revision=1,
    kinds=frozenset({"differentiable", "minibatch", "compact"}),
    parameters=(net_arch([64, 64]), ACTIVATION, LAYER_NORM),
    weight_count=dense_weight_count,
)
