"""Arrays that start on a cache line, and counters that several processes share."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import DTypeLike

CACHE_LINE = 64  # bytes


def aligned_zeros(size: int, dtype: DTypeLike = np.float32) -> Any:
    """NumPy aligns to 16 bytes, so most wide loads would touch two lines."""
    length = int(size) * np.dtype(dtype).itemsize
    room = np.zeros(length + CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % CACHE_LINE :][:length].view(dtype)


def aligned_copy(array: np.ndarray) -> Any:
    copied = aligned_zeros(array.size, array.dtype).reshape(array.shape)
    copied[...] = array
    return copied


@intrinsic
def publish(_typing: Any, counters: Any, value: Any) -> Any:
    """Set the first counter. Whoever then reads it with `observe` also sees all that was written before."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        builder.store_atomic(values[1], context.make_array(counters)(context, builder, values[0]).data, "release", 8)
        return context.get_dummy_value()

    return types.none(counters, types.int64), emit


@intrinsic
def observe(_typing: Any, counters: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load_atomic(context.make_array(counters)(context, builder, values[0]).data, "acquire", 8)

    return types.int64(counters), emit
