"""SciPy's `sgemm`, called on flat row-major arrays without allocating."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from advisor.kernels import Floats, helper

_SYMBOL = "rl_advisor_sgemm"  # cached code refers to the name, since the address differs in each process
binding.add_symbol(_SYMBOL, get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))
_PLAIN, _TRANSPOSED = b"NT"


@intrinsic
def _sgemm(_typing: Any, *_arguments: Any) -> Any:
    flag, size, number, array = types.int8, types.int32, types.float32, types.float32[::1]
    kinds = (flag, flag, size, size, size, number, array, size, array, size, number, array, size)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        pointers = [
            context.make_array(kind)(context, builder, value).data
            if kind == array
            else cgutils.alloca_once_value(builder, value)
            for kind, value in zip(kinds, cgutils.unpack_tuple(builder, values[0]), strict=True)
        ]
        prototype = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, _SYMBOL), pointers)
        return context.get_dummy_value()

    return types.none(types.StarArgTuple.from_types(kinds)), emit


@helper
def matmul(
    a: Floats, a_turned: bool, b: Floats, b_turned: bool, c: Floats, rows: int, inner: int, columns: int
) -> None:
    """c = a·b, rows × columns. A turned operand is stored as its transpose."""
    a_flag, a_stride = (_TRANSPOSED, rows) if a_turned else (_PLAIN, inner)
    b_flag, b_stride = (_TRANSPOSED, inner) if b_turned else (_PLAIN, columns)
    _sgemm(
        b_flag, a_flag, columns, rows, inner, 1.0, b, b_stride, a, a_stride, 0.0, c, columns
    )  # column-major: cᵀ = bᵀ·aᵀ
