"""Compiled code: how it is declared, cached and joined."""

from advisor.kernels.compiling import Address, Kernel, helper, kernel
from advisor.kernels.pointers import call_python, caller
from advisor.kernels.signatures import (
    Bools,
    BoolTable,
    Doubles,
    DoubleTable,
    Floats,
    FloatTable,
    IndexTable,
    Indices,
    Ints,
    Rng,
)

__all__ = [
    "Address",
    "BoolTable",
    "Bools",
    "DoubleTable",
    "Doubles",
    "FloatTable",
    "Floats",
    "IndexTable",
    "Indices",
    "Ints",
    "Kernel",
    "Rng",
    "call_python",
    "caller",
    "helper",
    "kernel",
]
