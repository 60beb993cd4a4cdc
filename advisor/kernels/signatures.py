"""A kernel's annotations are its Numba signature."""

from collections.abc import Callable
from typing import Annotated, Any, TypeAliasType, get_args, get_origin, get_type_hints

import numpy as np
from numba import types
from numpy.typing import NDArray

type Doubles = Annotated[NDArray[np.float64], types.float64[::1]]
type Floats = Annotated[NDArray[np.float32], types.float32[::1]]
type Ints = Annotated[NDArray[np.int64], types.int64[::1]]
type Indices = Annotated[NDArray[np.uint32], types.uint32[::1]]  # unsigned, so indexing needs no test for negatives
type Bools = Annotated[NDArray[np.bool_], types.boolean[::1]]
type DoubleTable = Annotated[NDArray[np.float64], types.float64[:, ::1]]
type FloatTable = Annotated[NDArray[np.float32], types.float32[:, ::1]]
type IndexTable = Annotated[NDArray[np.uint32], types.uint32[:, ::1]]
type BoolTable = Annotated[NDArray[np.bool_], types.boolean[:, ::1]]
type Rng = Annotated[np.random.Generator, types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.none}


def signature_of(function: Callable[..., Any]) -> Any:
    hints = get_type_hints(function, include_extras=True)
    return _numba_type(hints.pop("return"))(*map(_numba_type, hints.values()))


def _numba_type(hint: Any) -> Any:
    if isinstance(hint, TypeAliasType):
        return _numba_type(hint.__value__)
    if get_origin(hint) is Annotated:
        return hint.__metadata__[0]
    if get_origin(hint) is tuple:
        return types.Tuple([_numba_type(member) for member in get_args(hint)])
    if hint in _SCALARS:
        return _SCALARS[hint]
    fields = get_type_hints(hint, include_extras=True).values()
    return types.BaseTuple.from_types([_numba_type(field) for field in fields], hint)
