"""Random generators as arguments of kernels that count no references.

Numba takes a reference to a generator at each call, and without counting never gives it back. So every call would leak
63 bytes, and no generator would ever be freed.
"""

from typing import Any

from numba import types
from numba.core import boxing, cgutils, pythonapi

_BITS = types.NumPyRandomBitGeneratorType("bit_generator")


def borrow_generators() -> None:
    pythonapi._unboxers.functions[types.NumPyRandomGeneratorType] = _unbox


def _unbox(kind: Any, value: Any, context: Any) -> Any:
    if context.context.enable_nrt:  # someone else's compiled code
        return boxing.unbox_numpy_random_generator(kind, value, context)
    generator = cgutils.create_struct_proxy(kind)(context.context, context.builder)
    bits = context.pyapi.object_getattr_string(value, "bit_generator")
    unboxed = context.unbox(_BITS, bits)
    context.pyapi.decref(bits)
    generator.bit_generator, generator.parent = unboxed.value, value
    return pythonapi.NativeValue(generator._getvalue(), is_error=unboxed.is_error)
