"""Which columns of a log play which role: those that the user names, and else those with the usual names."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

lazy import pandas as pd

from advisor.errors import InputError, unknown

type Columns = dict[str, list[str]]  # for each role, the titles that the user gave

ROLES = (
    *("observation", "action", "reward", "next_observation", "terminated"),
    *("episode", "time", "probability", "mask"),
)
_SINGLE = ("reward", "terminated", "time", "probability")
_USUAL = re.compile(
    r"(next_?)?(obs(?:ervation)?|state|action|reward|terminated|terminal)s?(?:_?(\d+)|_?\[(\d+)\]|_(\w+)|_?\[(\w+)\])?"
)
_OF_ORDER = {
    "episode": re.compile(r"episode(_?(id|number|index))?"),
    "time": re.compile(r"t|step|time(_?(step|stamp))?|date(_?time)?"),
    "truncated": re.compile(r"truncated"),
    "probability": re.compile(r"(action_)?prob(ability)?"),
}
_ABOUT_AN_ACTION = re.compile(r"prob|logp|log_p|mask|name|label|type|time|source")
_SAME_AS = {"obs": "observation", "state": "observation", "terminal": "terminated"}


def checked_columns(name: str, given: Any) -> Columns:
    if not isinstance(given, Mapping):
        raise InputError(f"{name} must map roles to column names, like {{'reward': 'profit'}}.")
    columns = {}
    for role, titles in given.items():
        if str(role).strip().lower() not in ROLES:
            raise unknown("role of a column", role, ROLES)
        listed = titles if isinstance(titles, Sequence | pd.Index) and not isinstance(titles, str) else [titles]
        columns[role.strip().lower()] = [str(title) for title in listed]
    return columns


def is_known(columns: Columns, title: object) -> bool:
    """Whether a header could hold it."""
    named = (name for names in columns.values() for each in names for name in (each, *each.split(",")))
    return bool(_USUAL.fullmatch(_plain(title))) or _plain(title) in map(_plain, named)


def find_roles(frame: pd.DataFrame, columns: Columns, *, needs_order: bool) -> dict[str, list[int]]:
    """The places of each role's columns. Whole transitions are put in order only if that is needed or asked for."""
    titles = [str(title) for title in frame.columns]
    roles = {role: [place for name in names for place in _places(titles, name)] for role, names in columns.items()}
    free = [place for place in range(len(titles)) if not any(place in places for places in roles.values())]
    has_next = "next_observation" in roles or any(_plain(title).startswith("next") for title in titles)
    if needs_order or columns or not has_next:
        for role, pattern in _OF_ORDER.items():
            roles.setdefault(role, [place for place in free if pattern.fullmatch(_plain(titles[place]))][:1])
    can_order = any(roles.get(role) for role in ("episode", "time", "truncated"))
    roles = _UsualNames(frame, free, set(columns), can_order=can_order).roles() | roles
    for role in _SINGLE:
        if len(roles.get(role, ())) > 1:
            raise InputError(f"It needs one {role} column, not {len(roles[role])}.")
    return {role: places for role, places in roles.items() if places}


def _plain(title: object) -> str:
    return re.sub(r"[\s.-]+", "_", str(title).strip().lower())


def _places(titles: list[str], name: str) -> list[int]:
    """A name may also be a list with commas, or a pattern with *."""
    exact = [place for place, title in enumerate(titles) if title == name]
    found = exact or [place for place, title in enumerate(titles) if _plain(title) == _plain(name)]
    if len(found) > 1:
        raise InputError(f"Two columns are called {name}. Rename one.")
    if not found and "," in name:
        return [place for each in name.split(",") for place in _places(titles, each)]
    found = found or [place for place, title in enumerate(titles) if fnmatchcase(_plain(title), _plain(name))]
    if not found:
        raise unknown("column", name, titles)
    return found


class _UsualNames:
    def __init__(self, frame: pd.DataFrame, places: list[int], given: set[str], *, can_order: bool) -> None:
        self._frame, self._given, self._can_order = frame, given, can_order
        self._groups: dict[str, dict[int | None, int]] = {}  # of each role, its columns by their number
        self._named: dict[str, dict[str, int]] = {}  # and those that have a name, such as obs_speed
        for place in places:
            found = _USUAL.fullmatch(_plain(title := frame.columns[place]))
            if found and (role := ("next_" if found[1] else "") + _SAME_AS.get(found[2], found[2])) not in given:
                key: Any = found[5] or found[6] or (int(found[3] or found[4]) if found[3] or found[4] else None)
                group: dict[Any, int] = (self._named if isinstance(key, str) else self._groups).setdefault(role, {})
                if key in group or (group and None in (key, *group)):
                    other = frame.columns[group.get(key, min(group.values()))]
                    raise InputError(f"The columns {other} and {title} hold the same thing. Keep one.")
                group[key] = place

    def roles(self) -> dict[str, list[int]]:
        has_next = "next_observation" in (*self._groups, *self._named)
        self._choose_named(is_paired=has_next and "observation" not in self._given)
        needed = ["observation", "action", "reward"]
        needed += ["next_observation"] if has_next or not self._can_order else []
        needed += [] if self._can_order else ["terminated"]
        for role in needed:
            if role not in self._given:
                self._require(role)
        return {
            role: [place for _, place in sorted(self._groups.get(role, {}).items(), key=lambda pair: pair[0] or 0)]
            + list(self._named.get(role, {}).values())
            for role in ROLES[:5]
        }

    def _choose_named(self, *, is_paired: bool) -> None:
        """Keep the named columns that are parts of the observation or the action, and not remarks on them."""
        here, ahead = self._named.get("observation", {}), self._named.get("next_observation", {})
        if is_paired:
            for name, place in (here | ahead).items():
                is_number = pd.api.types.is_numeric_dtype(self._frame.iloc[:, place])
                if is_number and name not in here.keys() & ahead.keys():
                    raise InputError(
                        f"The column {'next_' if name in here else ''}obs_{name} is missing beside "
                        f"{self._frame.columns[place]}. Add it, or rename that column if it is no part of the "
                        "observation."
                    )
            here, ahead = ({name: side[name] for name in here if name in ahead} for side in (here, ahead))
        parts = {
            name: place for name, place in self._named.get("action", {}).items() if not _ABOUT_AN_ACTION.search(name)
        }
        parts = {} if None in self._groups.get("action", {}) else parts
        self._named = {"observation": here, "next_observation": ahead, "action": parts}

    def _require(self, role: str) -> None:
        numbers = sorted(number or 0 for number in self._groups.get(role, ()))
        first = min((number or 0 for number in self._groups.get(role.removeprefix("next_"), [0])), default=0)
        paired = len(self._groups.get("observation", ())) if role == "next_observation" else 0
        count = max(len(numbers), paired, not self._named.get(role))
        if missing := [n for n in range(min(first, 1), min(first, 1) + count) if n not in numbers]:
            titles, name = [str(title) for title in self._frame.columns], role.replace("observation", "obs")
            column = f"{name}_{missing[0]}" if numbers or count > 1 else name
            raise InputError(
                f"The column {column} is missing from the header row: {', '.join(titles)!r:.200}. "
                + self._hint(role, titles)
            )

    def _hint(self, role: str, titles: list[str]) -> str:
        if len(titles) < 3:
            return "Put commas, semicolons or tabs between the cells."
        if role == "terminated" and "done" in map(str.lower, titles):
            return "If done is never set by a time limit, rename it, or give --column terminated=done."
        if role in ("next_observation", "terminated") and not self._groups.get(role):
            return "Add it, or say which steps follow each other with --column episode=NAME or --column time=NAME."
        return f"Name your own with --column {role}=NAME."
