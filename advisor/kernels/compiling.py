"""Kernels compile on first use, for one signature."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any

import numba
from numba.extending import register_jitable

from advisor import watchdog
from advisor.kernels.caching import KernelCache
from advisor.kernels.generators import borrow_generators
from advisor.kernels.linking import optimising_only_kernels
from advisor.kernels.signatures import signature_of

_OPTIONS = {
    "_nrt": False,  # kernels never allocate, and counting references to each array of a tuple would dominate a step
    "error_model": "numpy",
    "fastmath": {"afn", "arcp", "contract", "nsz", "reassoc"},  # not nnan or ninf: divergence must stay visible
}

borrow_generators()


class Kernel[**P, R]:
    """A compiled function, called from Python, from another kernel, or through its address."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.function = function
        update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._dispatcher(*args, **kwargs)

    def __reduce__(self) -> str:
        return self.function.__name__

    def compile(self) -> Callable[P, R]:
        """Compile now. The result skips the check of argument types, which costs far more than a small kernel."""
        return self._compiled.entry_point

    def address(self) -> Address:
        address = Address(self._compiled.library.get_pointer_to_function(self._compiled.fndesc.llvm_func_name))
        address.kernel = self
        return address

    @cached_property
    def _compiled(self) -> Any:
        return next(iter(self._dispatcher.overloads.values()))

    @property
    def _numba_type_(self) -> Any:
        return numba.typeof(self._dispatcher)

    @cached_property
    def _dispatcher(self) -> Any:
        dispatcher = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(self.function)
        dispatcher._cache = KernelCache(self.function)
        with watchdog.watching(0), optimising_only_kernels():
            dispatcher.compile(signature_of(self.function))
        dispatcher.disable_compile()
        return dispatcher


class Address(int):
    """Where a kernel is in this process. Sent to another process, it becomes the address there."""

    kernel: Kernel[..., Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel.address, (self.kernel,)


def kernel[**P, R](function: Callable[P, R]) -> Kernel[P, R]:
    return Kernel(function)


def helper[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Inlined into the kernels that call it, and plain Python elsewhere."""
    return register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
