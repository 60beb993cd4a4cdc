"""What a layer's two kernels are given. Batches are flat, row by row, in float32."""

from typing import NamedTuple

from advisor.kernels import Floats, Indices, caller

type Passes = tuple[int, int, int, int, int, int, int, int]  # the two addresses of each kind of layer, or 0 if unused


class Layer(NamedTuple):
    rows: int
    sequence_length: int  # rows come time by time, so a row's successor is rows / sequence_length further on
    fan_in: int
    width: int
    columns: int  # of its matrix
    weights: Floats
    below: Floats  # its inputs
    above: Floats  # its outputs
    kept: Floats  # what the forward pass leaves for the backward one
    scratch: Floats
    table: Indices  # of a convolution: the inputs of each patch
    states: Floats  # for each row, the recurrent state before it. Read only where the row begins a sequence
    continues: Floats  # for each row, 1 if it takes its state from the row before it in time


@caller
def call_forward(layer: Layer) -> None:
    """Write `above`."""


@caller
def call_backward(layer: Layer, delta: Floats, gradient: Floats, delta_below: Floats) -> None:
    """From the gradient of `above`, write those of the weights and of `below`, unless there is no room for one."""
