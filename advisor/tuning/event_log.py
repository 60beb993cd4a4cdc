"""`events.jsonl`: a line for each event of a search, with the budget's clock. Resuming replays it."""

import json
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, get_args

from advisor.checks import typed
from advisor.designs.design import Design
from advisor.errors import InputError
from advisor.files import DAMAGE, append_lines, check_format
from advisor.tuning import events
from advisor.tuning.events import Event
from advisor.tuning.state import State

FORMAT = 1
_KINDS = {kind.__name__: kind for kind in (*get_args(events.Command.__value__), *get_args(Event.__value__)[1:])}


def append(path: Path, timed: list[tuple[Event, float]]) -> None:
    append_lines(path, [line_of(*each) for each in timed])


def line_of(event: Event, seconds: float) -> str:
    return json.dumps(
        {"format": FORMAT, "event": type(event).__name__, "seconds": seconds, **vars(event)}, default=_plain
    )


def replay(path: Path, state: State) -> int:
    """Return where the whole lines end. What follows was cut off as it was being written."""
    end = 0
    with path.open("rb") as log:
        for number, line in enumerate(log, start=1):
            if not line.endswith(b"\n"):
                break
            try:
                data = json.loads(line)
                check_format(f"Line {number} of {path}", data.pop("format"), FORMAT)
                kind, seconds = _KINDS[data.pop("event")], typed(data.pop("seconds"), float)
                state.apply(typed(data, kind), seconds)
            except (*DAMAGE, AssertionError) as error:
                if isinstance(error, InputError) and str(path) in str(error):
                    raise
                raise InputError(
                    f"Line {number} of {path} is damaged. Delete it and all after it to go on from there."
                ) from None
            end += len(line)
    return end


def _plain(value: Any) -> Any:
    return value.to_data() if isinstance(value, Design) else vars(value) if is_dataclass(value) else value.item()
