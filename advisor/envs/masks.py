"""Action masks: where an environment keeps them, and the forms that they take."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from advisor.envs.actions import action_levels
from advisor.envs.observations import MalformedError
from advisor.envs.spaces import Space
from advisor.kernels import Bools

USUAL_KEYS = ("action_mask", "action_masks")

_VAGUE_NAMES = ("mask", "masks")
_LEGAL = "(legal|valid|avail|available|allowed|feasible)"
_OTHER_NAME = re.compile(rf"(get_)?({_LEGAL}_(action|move)s(_masks?)?|({_LEGAL}_)?((action|move)s?_)?masks?)")


class MaskSource(NamedTuple):
    place: int | str  # the depth of a wrapper, "observation" or "info"
    name: str

    def __str__(self) -> str:
        return self.name if isinstance(self.place, int) else f"{self.place}[{self.name!r}]"


def mask_from(source: MaskSource | None, layers: list[Any], observation: Any, info: Any) -> Any:
    """Without a source, it may come and go under a usual key."""
    if source is None:
        mask = _usual_mask(info)
        return _usual_mask(observation) if mask is None else mask
    if isinstance(source.place, int):
        mask = getattr(layers[source.place], source.name)
        return mask() if callable(mask) else mask
    holder = info if source.place == "info" else observation
    return holder.get(source.name) if isinstance(holder, dict) else None


def mask_code(source: MaskSource | None, layers: list[Any], info: Any, observation_keys: list[Any]) -> str:
    """An expression in `env`, `observation` and `info`."""
    if source is None:
        holders = {"info": info if isinstance(info, dict) else (), "observation": observation_keys}
        found = (MaskSource(place, key) for place, keys in holders.items() for key in USUAL_KEYS if key in keys)
        source = next(found, MaskSource("info", USUAL_KEYS[0]))
    if isinstance(source.place, str):
        return str(source)
    call = "()" if callable(getattr(layers[source.place], source.name)) else ""
    return (
        f"env.get_wrapper_attr({source.name!r})" if hasattr(layers[0], "get_wrapper_attr") else f"env.{source.name}"
    ) + call


def find_mask(layers: list[Any], first_reset: Any, actions: Space) -> MaskSource | None:
    """Under any but the usual names, only what fits the action is taken for a mask."""
    for depth, layer in enumerate(layers):
        if hasattr(layer, "action_masks"):
            return MaskSource(depth, "action_masks")
    is_pair = isinstance(first_reset, tuple | list) and len(first_reset) == 2
    observation, info = first_reset if is_pair else (first_reset, None)
    if mask_from(None, layers, observation, info) is not None:
        return None
    sources = [MaskSource(depth, name) for depth, layer in enumerate(layers) for name in _mask_attributes(layer)]
    for place, holder in (("observation", observation), ("info", info)):
        if isinstance(holder, dict):
            sources += [MaskSource(place, name) for name in _mask_names(holder)]
    for source in sorted(sources, key=lambda each: each.name in _VAGUE_NAMES):
        flags = np.zeros(action_levels(actions).sum(), bool)
        with suppress(Exception):  # a method of that name may want arguments
            if (mask := mask_from(source, layers, observation, info)) is not None:
                (reader := MaskReader(actions, flags)).write(mask)
                if flags.any() and not (reader.lists and source.name in _VAGUE_NAMES):
                    return source
    return None


def _usual_mask(holder: Any) -> Any:
    if isinstance(holder, dict):
        return holder.get(USUAL_KEYS[0], holder.get(USUAL_KEYS[1]))
    return None


def _mask_names(names: Iterable[Any]) -> list[str]:
    return [name for name in names if isinstance(name, str) and _OTHER_NAME.fullmatch(name.lower())]


def _mask_attributes(layer: Any) -> Iterator[str]:
    """Plain data under a name such as `valid_actions` or `mask` may be anything, so there only code counts."""
    for name in _mask_names(dir(layer)):
        defined = getattr(type(layer), name, None)
        if ("action" in name and "mask" in name) or callable(defined) or isinstance(defined, property):
            yield name


class MaskReader:
    """Writes flags, or lists of legal actions, into `buffer`: flat, or part by part as the action is nested.

    For two actions, [0, 1] could be either. It is read as flags, which is legal under both, unless `lists` is set. That
    happens once a mask can only be a list.
    """

    def __init__(self, actions: Space, buffer: Bools, *, lists: bool = False) -> None:
        self.lists, self._nesting, self._buffer = lists, actions.nesting, buffer
        self._is_always_both: bool | None = None
        levels = action_levels(actions)
        flags = np.split(buffer, np.cumsum(levels)[:-1])
        choices = [(view, low) if len(view) else None for view, low in zip(flags, actions.low, strict=True)]
        ends = np.cumsum([part.size for part in actions.parts])
        self._parts = [choices[end - part.size : end] for part, end in zip(actions.parts, ends, strict=True)]

    @property
    def seems_to_list(self) -> bool:
        """Flags that never allowed the first of two actions would be pointless."""
        return self.lists or bool(self._is_always_both)

    def write(self, mask: Any) -> None:
        buffer = self._buffer
        if getattr(mask, "shape", None) == buffer.shape:
            kind = mask.dtype.kind if isinstance(mask, np.ndarray) else "O"
            if kind == "b" or (kind in "iu" and not self.lists and not mask.tobytes().translate(None, b"\0\1")):
                buffer[...] = mask
                return
        try:
            self._write(self._nesting, mask)
        except MalformedError:
            raise
        except TypeError, ValueError:
            raise MalformedError(
                f"the action mask is {mask!r:.80}, where flags or legal actions are expected"
            ) from None
        if len(buffer) == 2:
            is_both = isinstance(mask, list | tuple) and list(map(str, mask)) == ["0", "1"]
            self._is_always_both = is_both and self._is_always_both is not False

    def _choices(self, nesting: Any) -> list[Any]:
        """Of each coordinate, its flags and its first value, or None if it is a number."""
        if isinstance(nesting, int):
            return self._parts[nesting]
        return [choice for _, member in nesting[1] for choice in self._choices(member)]

    def _write(self, nesting: Any, mask: Any) -> None:
        choices = list(filter(None, self._choices(nesting)))
        members = {} if isinstance(nesting, int) else dict(nesting[1])
        if mask is None:
            for flags, _ in choices:
                flags[:] = True
        elif members and isinstance(mask, Mapping):
            if strange := mask.keys() - members.keys():
                raise MalformedError(f"the action mask has the key {strange.pop()!r}, which the action lacks")
            for key, member in members.items():
                self._write(member, mask.get(key))
        elif isinstance(mask, list | tuple) and not all(map(np.isscalar, mask)):
            if len(mask) == len(members):
                for member, each in zip(members.values(), mask, strict=True):
                    self._write(member, each)
            elif len(given := [each for each in mask if each is not None]) == len(choices):
                for choice, each in zip(choices, given, strict=True):
                    self._write_flat([choice], each)
            else:
                self._write_flat(choices, np.concatenate([np.ravel(each) for each in given]))
        elif isinstance(mask, Mapping):
            self._write_flat(choices, [mask[key] for key in sorted(mask)])
        elif choices:
            self._write_flat(choices, mask)

    def _write_flat(self, choices: list[Any], mask: Any) -> None:
        is_collection = isinstance(mask, set | frozenset | range)
        given = np.asarray(sorted(mask) if is_collection else mask).ravel()
        if given.dtype.kind not in "biuf":
            raise TypeError
        values, count = given.tolist(), sum(len(flags) for flags, _ in choices)
        distinct, (flags, first) = set(values), choices[0]
        are_flags = len(values) == count and distinct <= {0, 1} and not is_collection
        is_list = len(choices) == 1 and given.dtype.kind != "b" and len(distinct) == len(values)
        is_list = is_list and all(value % 1 == 0 and first <= value < first + count for value in values)
        if is_list and (self.lists or not are_flags):
            flags[:], self.lists = False, self.lists or bool(values)
            flags[(given - first).astype(int)] = True
        elif are_flags:
            for flags, _ in choices:
                flags[:], given = given[: len(flags)], given[len(flags) :]
        elif len(values) != count:
            raise MalformedError(f"the action mask has {len(values)} entries, where {count} are expected")
        else:
            raise MalformedError(
                f"the action mask {values!r:.80} holds neither flags, which are 0 or 1, nor distinct legal actions"
            )
