"""A computation on one row of numbers, as data. Each exporter translates its few operations.

A tensor is a flat row. In an operation on several, one of size 1 stands for any size, and an array is a constant.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from advisor.kernels import vectormath

FLOAT, DOUBLE, FLAG = np.dtype(np.float32), np.dtype(np.float64), np.dtype(bool)


@dataclass(frozen=True, eq=False)
class Tensor:
    operation: str
    size: int
    dtype: np.dtype[Any]
    operands: tuple[Tensor, ...] = ()
    data: Any = None  # an input's name, a constant's values, or what else the operation needs

    def __array_ufunc__(self, function: Any, _method: str, *operands: Any) -> Tensor:
        """So that `np.sqrt(x)` and `array * x` are operations too."""
        return elementwise(function.__name__, *operands)

    def __add__(self, other: Any) -> Tensor:
        return elementwise("add", self, other)

    def __sub__(self, other: Any) -> Tensor:
        return elementwise("subtract", self, other)

    def __rsub__(self, other: Any) -> Tensor:
        return elementwise("subtract", other, self)

    def __mul__(self, other: Any) -> Tensor:
        return elementwise("multiply", self, other)

    def __truediv__(self, other: Any) -> Tensor:
        return elementwise("divide", self, other)

    def __lt__(self, other: Any) -> Tensor:
        return elementwise("less", self, other)

    def __gt__(self, other: Any) -> Tensor:
        return elementwise("less", other, self)

    def __abs__(self) -> Tensor:
        return elementwise("absolute", self)

    __radd__, __rmul__ = __add__, __mul__

    def __getitem__(self, index: Any) -> Tensor:
        """By a slice, by fixed places, or by a tensor of places."""
        if isinstance(index, Tensor):
            return Tensor("take", index.size, self.dtype, (self, index))
        places = np.arange(self.size)[index].ravel()
        if np.array_equal(places, np.arange(self.size)):
            return self
        return Tensor("gather", len(places), self.dtype, (self,), places)

    def cast(self, dtype: np.dtype[Any]) -> Tensor:
        return self if dtype == self.dtype else Tensor("cast", self.size, dtype, (self,))

    def repeat(self, times: int) -> Tensor:
        return self[np.repeat(np.arange(self.size), times)]

    def tile(self, times: int) -> Tensor:
        return self[np.tile(np.arange(self.size), times)]

    def reduce(self, name: str, group: int | None = None) -> Tensor:
        """The "sum", "max", "min" or first "argmax" of each group of neighbours. By default all are one group."""
        group = group or self.size
        return Tensor(name, self.size // group, DOUBLE if name == "argmax" else self.dtype, (self,), group)

    def times(self, matrix: np.ndarray) -> Tensor:
        """Each group of as many neighbours as the matrix has rows, times the matrix."""
        rows, columns = matrix.shape
        return Tensor("matmul", self.size // rows * columns, self.dtype, (self,), matrix.astype(self.dtype))

    def cumsum(self) -> Tensor:
        return Tensor("cumsum", self.size, self.dtype, (self,))

    def smallest(self, count: int) -> Tensor:
        """The places of so many, in order."""
        return Tensor("smallest", count, DOUBLE, (self,))


def given(name: str, size: int, dtype: np.dtype[Any] = FLOAT) -> Tensor:
    return Tensor("input", size, dtype, data=name)


def lookup(table: np.ndarray, places: Tensor, dtype: np.dtype[Any] = FLOAT) -> Tensor:
    return Tensor("lookup", places.size, dtype, (places,), np.ravel(table).astype(dtype))


def elementwise(name: str, *operands: Any) -> Any:
    """Constants take the type of the tensors, which must agree."""
    numbers = operands[name == "where" :]
    dtype = next((each.dtype for each in numbers if isinstance(each, Tensor)), DOUBLE)
    tensors = [each if isinstance(each, Tensor) else _constant(each, dtype) for each in operands]
    size = max(each.size for each in tensors)
    assert all(each.size in (1, size) for each in tensors) and all(
        each.dtype == dtype for each in tensors[name == "where" :]
    )
    return Tensor(name, size, FLAG if name in ("less", "equal") else dtype, tuple(tensors))


def _constant(values: Any, dtype: np.dtype[Any]) -> Tensor:
    values = np.ravel(values).astype(dtype)
    return Tensor("constant", len(values), dtype, data=values)


def where(condition: Tensor, chosen: Any, other: Any) -> Tensor:
    return elementwise("where", condition, chosen, other)


def equal(left: Any, right: Any) -> Tensor:
    return elementwise("equal", left, right)


def clip(values: Tensor, low: Any, high: Any) -> Tensor:
    return elementwise("minimum", elementwise("maximum", values, low), high)


def join(parts: list[Tensor]) -> Tensor:
    parts = [part for part in parts if part.size]
    return (
        parts[0] if len(parts) == 1 else Tensor("join", sum(part.size for part in parts), parts[0].dtype, tuple(parts))
    )


def tanh(values: Tensor) -> Tensor:
    """These two are the kernels' own approximations, so that near ties fall the same way."""
    return vectormath.tanh_ratio(clip(values, -vectormath.TANH_END, vectormath.TANH_END))


def exp_negative(values: Tensor) -> Tensor:
    return where(values < vectormath.EXP_END, vectormath.exp_series(clip(values, 0, vectormath.EXP_END)), 0)


def in_order(results: list[Tensor]) -> Iterator[Tensor]:
    """All that they need, each after its operands."""
    seen, waiting = set[Tensor](), [(result, False) for result in reversed(results)]
    while waiting:
        tensor, is_ready = waiting.pop()
        if is_ready:
            yield tensor
        elif tensor not in seen:
            seen.add(tensor)
            waiting += [(tensor, True), *((operand, False) for operand in reversed(tensor.operands))]
