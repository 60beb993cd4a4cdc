"""Calls through addresses, so that N learners and M approximators compile N + M kernels.

An address is an integer, so it can sit in a named tuple beside its data without defeating Numba's disk cache.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from advisor.kernels.signatures import signature_of


def caller(prototype: Callable[..., Any]) -> Callable[..., Any]:
    """Turn an annotated prototype into `call(address, *arguments)`, for kernels that have the same annotations."""
    callee = signature_of(prototype)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        convention = context.call_conv
        pointer_type = convention.get_function_type(callee.return_type, callee.args).as_pointer()
        function = builder.inttoptr(values[0], pointer_type)
        arguments = cgutils.unpack_tuple(builder, _lightened(context, builder, types.Tuple(callee.args), values[1]))
        status, result = convention.call_function(builder, function, callee.return_type, callee.args, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    def call(_typing: Any, address: Any, *arguments: Any) -> Any:
        return callee.return_type(types.int64, types.StarArgTuple.from_types(callee.args)), emit

    return intrinsic(call)


def _lightened(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Each array is passed as seven words on the stack. Blank those that no kernel reads, and fix the known ones."""
    if isinstance(kind, types.BaseTuple):
        for place, member in enumerate(kind):
            lighter = _lightened(context, builder, member, builder.extract_value(value, place))
            value = builder.insert_value(value, lighter, place)
    elif isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        array.meminfo, array.parent = array.meminfo.type(ir.Undefined), array.parent.type(ir.Undefined)
        array.itemsize = context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype)))
        array.strides = builder.insert_value(array.strides, array.itemsize, kind.ndim - 1)
        value = array._getvalue()
    return value


@intrinsic
def call_python(_typing: Any, identity: Any) -> Any:
    """Call the Python function whose `id` is given, without arguments. Its exception comes through.

    This costs tens of nanoseconds where `objmode` costs a microsecond. Kernels hold the GIL.
    """

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        result = python.call_function_objargs(builder.inttoptr(values[0], python.pyobj), [])
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            context.call_conv.return_exc(builder)
        python.decref(result)
        return context.get_dummy_value()

    return types.none(types.int64), emit
