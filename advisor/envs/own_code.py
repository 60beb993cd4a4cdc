"""The user's own files behind an environment, found without running them."""

import ast
import hashlib
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec as Registration

from advisor.envs.host import layers
from advisor.envs.spec import file_named, package_root
from advisor.watchdog import is_ours

_ENTRY_POINT = re.compile(r"([\w.]+):\w+")


def own_files(target: Any) -> dict[Path, Path]:
    """Each file that defines it or is imported by one that does, with the folder that it is imported from."""
    found = {file: root for file, root in _first_files(target) if file.is_file() and not is_ours(str(file))}
    for file in (queue := list(found)):
        for imported in _imported(file, found[file]):
            if imported.is_file() and imported not in found and not is_ours(str(imported)):
                found[imported] = found[file]
                queue.append(imported)
    return found


def code_digests(target: Any) -> dict[str, str]:
    """By name. Comments and layout do not count, nor does the script around an object, nor a lambda."""
    target, texts = target.entry_point if isinstance(target, Registration) else target, {}
    if isinstance(target, str):
        for file, root in own_files(target).items():
            texts[file.relative_to(root).as_posix()] = ast.unparse(_parsed(file))
    else:
        for defined in _definitions(target):
            with suppress(OSError, TypeError, SyntaxError):
                if defined.__name__ != "<lambda>" and not _is_installed(Path(inspect.getfile(defined))):
                    texts[defined.__name__] = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(defined))))
    return {name: hashlib.sha256(text.encode()).hexdigest()[:16] for name, text in texts.items()}


def _first_files(target: Any) -> Iterator[tuple[Path, Path]]:
    if isinstance(target, Registration):
        yield from _first_files(target.entry_point)
    elif file := file_named(target):
        yield from ((each, package_root(file)) for each in _files_of(package_root(file), _dotted(file)))
    elif isinstance(target, str):
        yield from _module_files(target.rpartition(":")[0])
    elif target is not None:
        for module in (defined.__module__ for defined in _definitions(target)):
            script = module == "__main__" and getattr(sys.modules[module], "__file__", None)
            yield from _first_files(f"{script}:") if script else _module_files(module)


def _dotted(file: Path) -> list[str]:
    return list(file.relative_to(package_root(file)).with_suffix("").parts)


def _module_files(module: str) -> Iterator[tuple[Path, Path]]:
    spec = PathFinder.find_spec(module.partition(".")[0], [*sys.path, str(Path.cwd())]) if module else None
    if spec and (place := next(iter(spec.submodule_search_locations or [spec.origin or ""]), None)):
        root = Path(place).resolve().parent
        yield from ((file, root) for file in _files_of(root, module.split(".")) if not _is_installed(file))


def _definitions(target: Any) -> list[Any]:
    """The classes and functions behind an object, or a lambda's line."""
    target = getattr(target, "func", target)
    if inspect.isroutine(target):
        return [target]
    classes = [target] if isinstance(target, type) else map(type, layers(target))
    return [base for each in classes for base in each.__mro__[:-1]]


def _is_installed(file: Path) -> bool:
    installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return installed or file.is_relative_to(Path(inspect.__file__).parent) or is_ours(str(file))


def _parsed(file: Path) -> ast.AST:
    try:
        return ast.parse(file.read_bytes())
    except SyntaxError, ValueError:  # importing it reports that, with the line
        return ast.parse("")


def _imported(file: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(_parsed(file)):
        names, folders = [], [root, file.parent]
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
            folders = list(file.parents[node.level - 1 : node.level]) if node.level else folders
        elif isinstance(node, ast.Constant) and (registered := _ENTRY_POINT.fullmatch(str(node.value)[:200])):
            names = [registered[1]]
        for folder in (folder for folder in folders if folder.is_relative_to(root)):
            yield from (each for name in names for each in _files_of(folder, name.split(".")))


def _files_of(folder: Path, parts: list[str]) -> Iterator[Path]:
    """Those that importing a dotted name may run."""
    for part in parts:
        yield from (folder / f"{part}.py", folder / part / "__init__.py")
        folder /= part
