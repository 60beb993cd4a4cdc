"""An environment's arguments: as typed, as stored, and as shown."""

import ast
import hashlib
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
lazy import joblib

from advisor.credentials import HIDDEN, is_secret, secrets_in, without_secrets
from advisor.errors import InputError
from advisor.files import MOST_DEPTH, members_of, parse_yaml

type Arguments = dict[str, Any]

_MOST_STORED = 10_000  # values of one array or list
_MOST_SHOWN = 60
_FLAG_WORDS = {"yes": "true", "on": "true", "no": "false", "off": "false", "none": "null"}
_TYPED_VALUE = re.compile(r"(?s)[\[{\"'].*|[-+.]?\d[\w.:+ -]*|[-+]?\.\w+|(?i:true|false|null)|~")


@dataclass(frozen=True)
class Unstored:
    """In place of an object that a file cannot hold. The digest tells whether it is given again unchanged."""

    kind: str
    digest: str

    def __repr__(self) -> str:
        return f"<{self.kind}>"


def other_reading(text: str) -> str | None:
    """What an unquoted value may mean besides text, where we cannot tell which is meant."""
    if re.fullmatch(r"[-+]?0[\d_]+", text):
        return str(int(text.replace("_", "")))
    return _FLAG_WORDS.get(text.lower())


def require_unambiguous(node: Node, name: str, words_are_text: bool = False) -> None:
    """`01234` may be a number or a postcode, and `no` a flag or a word."""
    if isinstance(node, MappingNode):
        for key, member in node.value:
            require_unambiguous(member, str(key.value), words_are_text)
    elif not isinstance(node, ScalarNode):
        for member in members_of(node):
            require_unambiguous(member, name, words_are_text)
    elif not node.style and (other := other_reading(node.value)) and not (words_are_text and node.value.isalpha()):
        if is_secret(name, node.value):
            raise InputError(f"Put the value of {name} in quotes, since it could be read in two ways.")
        raise InputError(
            f'{name}={node.value} is ambiguous. Write {other}, or for the text write "{node.value}" with its quotes '
            f"""(in a shell: '{name}="{node.value}"')."""
        )


def parse_argument(name: str, text: str) -> Any:
    """A value from the command line. What does not look like a number, flag, date or collection is text, as typed."""
    is_number = re.fullmatch(r"-?[\d.]+", text)
    if is_secret(name, 1 if is_number else text) and not re.fullmatch(r"(?i)\[.*\]|\{.*\}|true|false|null", text):
        return text[1:-1] if re.fullmatch(r"""(["']).*\1""", text) else text
    text = text.strip()
    if text == "None" or not text:
        return None
    if re.fullmatch(r"[-+]?inf|nan", text):
        return float(text)
    if text.startswith("("):
        with suppress(ValueError, SyntaxError, TypeError):
            return ast.literal_eval(text)
    if re.fullmatch(r"[-+]?\d+,\d+", text):
        raise InputError(f"{name}={text} is ambiguous. Write a number without a comma, or a list as [{text}].")
    if not (_TYPED_VALUE.fullmatch(text) or other_reading(text)) or re.search(r"^\d.*:( |$)", text):
        return text
    return parse_yaml(text, f"The value of {name}", lambda node: require_unambiguous(node, name))


def storable(arguments: Mapping[str, Any]) -> Arguments:
    """As a file keeps them: without secrets, and with `Unstored` for what it cannot hold."""
    return from_data(to_data(arguments))


def to_data(value: Any, keep_dates: bool = False) -> Any:
    """Without secrets, as JSON can hold it. A type that JSON lacks is an object with one key that starts with $."""
    return _encoded(value, "", keep_dates, 0)


def from_data(data: Any) -> Any:
    match data:
        case {"$tuple": list(members)}:
            return tuple(map(from_data, members))
        case {"$pairs": list(pairs)}:
            return {from_data(key): from_data(member) for key, member in pairs}
        case {"$array": list(members), "dtype": str(dtype)} if np.dtype(dtype).kind in "biuf" or dtype == "str":
            return np.array(from_data(members), dtype)
        case {"$numpy time": str(text)}:
            return np.datetime64(text)
        case {"$number": str(text)}:
            return float(text)
        case {"$date": str(text)}:
            return datetime.fromisoformat(text) if "T" in text else date.fromisoformat(text)
        case {"$path": str(text)}:
            return Path(text)
        case {"$unstored": str(kind), "digest": str(digest)}:
            return Unstored(kind, digest)
        case dict():
            return {key: from_data(member) for key, member in data.items()}
        case list():
            return list(map(from_data, data))
    return data


def digest_of(value: Any) -> str:
    return _digest(to_data(value))


def require_given(arguments: Arguments, option: str = "env_kwargs") -> None:
    """Stored arguments lack their secrets, and any object that a file cannot hold."""
    for name, value in arguments.items():
        if HIDDEN in secrets_in(value, name):
            raise InputError(
                f"The argument {name} is secret, so it was not stored. "
                f"Give it again, with --{option.replace('_', '-')} {name}=... or in Python with {option}."
            )
        if _holds_unstored(value):
            raise InputError(f"The argument {name} holds an object that was not stored. Give it again in {option}.")


def in_words(arguments: Arguments) -> str:
    texts = {name: " ".join(str(value).split()) for name, value in storable(arguments).items()}
    return ", ".join(
        f"{name}={text[:_MOST_SHOWN]}..." if len(text) > _MOST_SHOWN else f"{name}={text}"
        for name, text in texts.items()
    )


def _holds_unstored(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_unstored, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Unstored)


def _encoded(value: Any, name: object, keep_dates: bool, depth: int) -> Any:
    def member(each: Any, key: object = "") -> Any:
        return _encoded(each, key, keep_dates, depth + 1)

    if is_secret(name, value):
        return HIDDEN
    if isinstance(value, np.datetime64):
        return {"$numpy time": str(value)}
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    kind = type(value)
    if kind is float and not math.isfinite(value):
        return {"$number": str(value)}
    if value is None or kind in (bool, int, float, str):
        return without_secrets(value)
    if kind in (date, datetime):
        return value if keep_dates else {"$date": value.isoformat()}
    if isinstance(value, Path):
        return {"$path": without_secrets(value.as_posix())}
    if isinstance(value, Unstored):
        return {"$unstored": value.kind, "digest": value.digest}
    if depth > MOST_DEPTH // 5:
        return {"$unstored": kind.__name__, "digest": ""}
    if kind is np.ndarray and value.dtype.kind in "biufU" and value.ndim and value.size <= _MOST_STORED:
        return {"$array": member(value.tolist()), "dtype": "str" if value.dtype.kind == "U" else value.dtype.name}
    if isinstance(value, Mapping) and len(value) <= _MOST_STORED:
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: member(each, key) for key, each in value.items()}
        return {"$pairs": [[member(key), member(each, key)] for key, each in value.items()]}
    if kind in (list, tuple) and len(value) <= _MOST_STORED:
        members = list(map(member, value))
        return members if kind is list else {"$tuple": members}
    return {"$unstored": kind.__name__, "digest": _digest_of_object(value, depth)}


def _digest_of_object(value: Any, depth: int) -> str:
    """The same in every process, so nothing here may depend on an address or on the order of a set."""
    if isinstance(value, np.ndarray | list | tuple | Mapping) or hasattr(value, "to_numpy"):
        with suppress(Exception):  # it may hold what cannot be pickled
            return joblib.hash(value)[:16]
    if isinstance(value, set | frozenset):
        return _digest(sorted(map(repr, value)))
    if hasattr(value, "__qualname__"):
        return _digest(value.__qualname__)
    if public := {key: each for key, each in getattr(value, "__dict__", {}).items() if not key.startswith("_")}:
        return _digest(_encoded(public, "", keep_dates=False, depth=depth + 3))
    return _digest(without_secrets(re.sub(r"0x[0-9a-fA-F]+", "", repr(value))))


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]
