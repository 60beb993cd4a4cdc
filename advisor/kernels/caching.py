"""Numba's disk cache, made to notice a change in any source, and to cost only time when it is damaged or unwritable."""

import hashlib
import inspect
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from platformdirs import user_cache_path

_ROOT = Path(__file__).parents[2]
_CHECKSUM_BYTES = 4


class _Locator(caching.UserProvidedCacheLocator):
    @classmethod
    def from_function(cls, py_func: Callable[..., Any], py_file: str) -> _Locator:
        """Even if the folder cannot be written, since it may still be read."""
        locator, root = cls(py_func, py_file), numba.config.CACHE_DIR or user_cache_path("rl-advisor")
        locator._cache_path = str(Path(root, _source_hash(py_func.__module__)))
        return locator


class _Implementation(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _Files(caching.IndexDataCacheFile):
    """With a checksum, since damaged machine code would crash the process."""

    def _dump(self, obj: Any) -> bytes:
        content = super()._dump(obj)
        return content + _checksum(content)

    def _load_data(self, name: str) -> Any:
        content = Path(self._data_path(name)).read_bytes()
        is_whole = content[-_CHECKSUM_BYTES:] == _checksum(content[:-_CHECKSUM_BYTES])
        return super()._load_data(name) if content and is_whole else None

    def _load_index(self) -> dict[Any, str]:
        try:
            return super()._load_index()
        except Exception:  # a damaged index may raise anything
            return {}


class KernelCache(caching.FunctionCache):
    _impl_class = _Implementation

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, source_stamp=None)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError, ValueError):
            super().save_overload(sig, data)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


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
