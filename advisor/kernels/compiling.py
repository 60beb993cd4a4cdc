"""Kernels compile on first use, for one signature, into a cache that notices a change in any of their sources."""

import hashlib
import inspect
import re
import sys
import threading
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable
from platformdirs import user_cache_path

from advisor import watchdog
from advisor.kernels.generators import borrow_generators
from advisor.kernels.linking import optimising_only_kernels
from advisor.kernels.signatures import signature_of

_OPTIONS = {
    "_nrt": False,  # kernels never allocate, and counting references to each array of a tuple would dominate a step
    "error_model": "numpy",
    "fastmath": {"afn", "arcp", "contract", "nsz", "reassoc"},  # not nnan or ninf: divergence must stay visible
}
_ROOT = Path(__file__).parents[2]
_SETTING_FOLDER = threading.Lock()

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
        with _SETTING_FOLDER:
            users_folder = numba.config.CACHE_DIR
            root = Path(users_folder) if users_folder else user_cache_path("rl-advisor")
            numba.config.CACHE_DIR = str(root / _source_hash(self.function.__module__))
            try:
                dispatcher = numba.njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)(self.function)
            finally:
                numba.config.CACHE_DIR = users_folder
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


@cache
def _source_hash(module: str) -> str:
    """Numba's cache misses a changed callee in another file, so hash all of ours that the module imports."""
    modules = [module]
    for name in modules:
        modules += sorted(_imported_by(name) - set(modules))
    return hashlib.sha256("".join(map(_source, modules)).encode()).hexdigest()[:16]


@cache
def _imported_by(module: str) -> set[str]:
    """`from package import module` names that module alone, and not all that the package's registry imports."""
    found = set()
    for parent, names in re.findall(r"^from (advisor\.[\w.]+) import (\([^)]*|.*)", _source(module), re.M):
        for name in re.findall(r"(\w+)(?: as \w+)?", names):
            found.add(f"{parent}.{name}" if name in _submodules(parent) else parent)
    return found


@cache
def _submodules(package: str) -> set[str]:
    return {path.stem for path in _ROOT.joinpath(*package.split(".")).glob("*.py")}


@cache
def _source(module: str) -> str:
    """A method outside this package has its own file too."""
    path = _ROOT.joinpath(*module.split("."))
    if not module.startswith("advisor."):
        return inspect.getsource(sys.modules[module])
    return (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text(encoding="utf-8")
