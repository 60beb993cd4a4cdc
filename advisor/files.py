"""Writing files so that a failure loses nothing, and reading YAML."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ruamel.yaml import YAML, YAMLError

from advisor.errors import InputError

DRAFT = ".draft"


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


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.strerror:
            raise type(error)(f"Cannot write {path}: {error.strerror}.") from None
        raise


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """YAML 1.2, where `1e-3` is a number and `no` is a word."""
    try:
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError) as error:
        raise InputError(f"{origin} is not valid YAML: {error}") from None


def check_format(origin: object, found: Any, newest: int) -> None:
    if not isinstance(found, int) or not 1 <= found <= newest:
        raise InputError(
            f"{origin} has format {found!r}, and this version of rl-advisor reads up to format {newest}. "
            "If a newer version wrote it, upgrade."
        )
