"""Writing files so that a failure loses nothing, and reading those that others wrote within limits."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from advisor.errors import InputError

DRAFT = ".draft"
MOST_DEPTH = 50
# All that a file with the wrong content may cause while it is being read.
DAMAGE = (
    *(ArithmeticError, AttributeError, EOFError, LookupError, MemoryError, RuntimeError, TypeError, ValueError),
    *(SyntaxError, TokenError, zipfile.BadZipFile, zlib.error),
)

_MOST_VALUES = 1_000_000  # the scales of the largest task take a fifth of that
_MOST_HEADER_BYTES, _ARRAY_HEADING_BYTES = 32 * 2**20, 2**10
_ALWAYS_ALLOWED_BYTES, _MOST_COMPRESSION = 2**27, 50


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}{DRAFT}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def append_lines(path: Path, lines: list[str]) -> None:
    with writing(path), path.open("a", encoding="utf-8") as file:
        file.write("".join(f"{line}\n" for line in lines))
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.strerror:
            raise type(error)(f"Cannot write {path}: {error.strerror}.") from None
        raise


def read_at_most(path: Path, most_bytes: int) -> bytes:
    with path.open("rb") as file:
        content = file.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise InputError(f"It is over {most_bytes / 1e6:.0f} MB, which is more than any such file needs.")
    return content


def parse_yaml(text: str | bytes, origin: str, check: Callable[[Node], None] | None = None) -> Any:
    """YAML 1.2, where `1e-3` is a number. `check` sees the values as they were typed."""
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MOST_DEPTH
    try:
        if (root := yaml.compose(text)) is None:
            return None
        _expanded_size(root, {}, 0)
        if check:
            check(root)
        return yaml.constructor.construct_document(root)
    except InputError:
        raise
    except MaxDepthExceededError:
        raise InputError(f"{origin} is nested more than {MOST_DEPTH} levels deep.") from None
    except MarkedYAMLError as error:  # its own message quotes the line, which may hold a password
        line = f" in line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{origin} is not valid YAML{line}: {error.problem.partition(' with value')[0]}.") from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        raise InputError(f"{origin} is not valid YAML: {error!s:.200}") from None


def members_of(node: Node) -> list[Node]:
    if isinstance(node, MappingNode):
        return [member for pair in node.value for member in pair]
    return node.value if isinstance(node, SequenceNode) else []


def _expanded_size(node: Node, known: dict[int, tuple[int, int]], depth: int) -> tuple[int, int]:
    """The values in it and its height, with aliases written out, in time that grows only with the text."""
    if id(node) not in known and depth <= MOST_DEPTH:
        below = [_expanded_size(member, known, depth + 1) for member in members_of(node)]
        own = 1 + len(node.value) // 100
        known[id(node)] = own + sum(size for size, _ in below), 1 + max((height for _, height in below), default=0)
    size, height = known.get(id(node), (0, 0))
    if depth + height > MOST_DEPTH:
        raise InputError(f"Its aliases nest it more than {MOST_DEPTH} levels deep.")
    if size > _MOST_VALUES:
        raise InputError(f"With its aliases written out, it holds over {_MOST_VALUES:,} values, which is the limit.")
    return size, height


class ArrayFile:
    """A `.npz` file with a JSON header. No array is read before its size is known to be allowed."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.names = [name.removesuffix(".npy") for name in archive.namelist()]

    def header(self) -> Any:
        return json.loads(self.read("header", _MOST_HEADER_BYTES).tobytes())

    def size_of(self, name: str) -> int:
        """How many values the array holds."""
        with self._archive.open(f"{name}.npy") as file:
            if np.lib.format.read_magic(file) != (1, 0):
                raise ValueError(name)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            if (size := math.prod(shape)) * dtype.itemsize != self._archive.getinfo(file.name).file_size - file.tell():
                raise ValueError(name)
        return size

    def read(self, name: str, most_bytes: float | None = None) -> np.ndarray:
        """Without a limit, it may not be packed far tighter than learned numbers can be."""
        entry = self._archive.getinfo(f"{name}.npy")
        if most_bytes is None:
            most_bytes = max(_ALWAYS_ALLOWED_BYTES, _MOST_COMPRESSION * entry.compress_size)
        self.size_of(name)
        if entry.file_size > most_bytes + _ARRAY_HEADING_BYTES:
            raise ValueError(name)
        with self._archive.open(entry) as file:
            return np.lib.format.read_array(file, allow_pickle=False)


def write_arrays(path: Path, header: Any, arrays: dict[str, Any], *, compressed: bool) -> None:
    with replacing(path) as file:
        save = np.savez_compressed if compressed else np.savez
        save(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def check_format(origin: object, found: Any, newest: int) -> None:
    if not isinstance(found, int) or not 1 <= found <= newest:
        raise InputError(
            f"{origin} has format {found!r:.80}, and this version of rl-advisor reads up to format {newest}. "
            "If a newer version wrote it, upgrade."
        )
