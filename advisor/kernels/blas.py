"""SciPy's BLAS, called on flat row-major arrays without allocating."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from advisor.kernels import Floats, helper

_PLAIN, _TURNED = b"NT"
_FLAG, _SIZE, _NUMBER, _ARRAY = types.int8, types.int32, types.float32, types.float32[::1]


def _routine(name: str, *kinds: Any) -> Any:
    """Fortran takes every argument by reference."""
    symbol = f"rl_advisor_{name}"  # cached code refers to a name, since the address differs in each process
    binding.add_symbol(symbol, get_cython_function_address("scipy.linalg.cython_blas", name))

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        pointers = [
            context.make_array(kind)(context, builder, value).data
            if kind == _ARRAY
            else cgutils.alloca_once_value(builder, value)
            for kind, value in zip(kinds, cgutils.unpack_tuple(builder, values[0]), strict=True)
        ]
        prototype = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, symbol), pointers)
        return context.get_dummy_value()

    def call(_typing: Any, *arguments: Any) -> Any:
        return types.none(types.StarArgTuple.from_types(kinds)), emit

    return intrinsic(call)


_OPERANDS = _NUMBER, _ARRAY, _SIZE, _ARRAY, _SIZE, _NUMBER, _ARRAY, _SIZE
_sgemm = _routine("sgemm", _FLAG, _FLAG, _SIZE, _SIZE, _SIZE, *_OPERANDS)
_sgemv = _routine("sgemv", _FLAG, _SIZE, _SIZE, *_OPERANDS)


@helper
def matmul(
    a: Floats, b: Floats, c: Floats, rows: int, inner: int, columns: int, a_turned: bool, b_turned: bool, adds: bool
) -> None:
    """c = a·b, or c += a·b, rows × columns. A turned operand is stored as its transpose.

    With a side of one or two, `sgemm` would spend more on repacking its operands than on arithmetic.
    """
    beta = 1.0 if adds else 0.0
    if rows == 1:
        _matvec(b, not b_turned, columns, inner, a, 1, beta, c, 1)
    elif columns <= 2:
        for column in range(columns):
            first, stride = (column * inner, 1) if b_turned else (column, columns)
            _matvec(a, a_turned, rows, inner, b[first:], stride, beta, c[column:], columns)
    else:
        a_flag, a_stride = (_TURNED, rows) if a_turned else (_PLAIN, inner)
        b_flag, b_stride = (_TURNED, inner) if b_turned else (_PLAIN, columns)
        _sgemm(b_flag, a_flag, columns, rows, inner, 1.0, b, b_stride, a, a_stride, beta, c, columns)  # cᵀ = bᵀ·aᵀ


@helper
def _matvec(
    a: Floats, turned: bool, rows: int, inner: int, x: Floats, x_stride: int, beta: float, y: Floats, y_stride: int
) -> None:
    flag, fast, slow = (_PLAIN, rows, inner) if turned else (_TURNED, inner, rows)
    _sgemv(flag, fast, slow, 1.0, a, fast, x, x_stride, beta, y, y_stride)
