"""`trials.jsonl`: a line for each finished trial."""

import json
import math
import os
from pathlib import Path
from typing import Any

from advisor.errors import InputError
from advisor.files import DAMAGE, check_format, writing
from advisor.trials.design import Design
from advisor.trials.stability import Point
from advisor.trials.trial import Trial
from advisor.tuning.budget import Budget
from advisor.tuning.entries import Entry

FORMAT = 1
type Record = dict[str, Any]
_OF_ENTRY = ("number", "round", "stage", "origin", "pruned", "failure")
_OF_TRIAL = ("seed", "steps", "planned_steps", "train_seconds", "diverged")


def record_of(entry: Entry, budget: Budget) -> Record:
    trial, first_look = entry.trial, entry.first_look
    return {
        **{name: getattr(entry, name) for name in _OF_ENTRY},
        **trial.design.to_data(),
        **{name: getattr(trial, name) for name in _OF_TRIAL},
        "stability": "failed" if entry.failure else trial.stability,
        "score": trial.peak if trial.curve else None,
        "curve": [[point.steps, point.mean_return] for point in trial.curve],
        "standard_errors": [point.standard_error for point in trial.curve],
        "weight_norms": [point.weight_norm for point in trial.curve],
        "accounts": {
            "advice_cost": entry.advice_cost,
            "spent": entry.spent,
            "first_look": first_look if first_look is not None and math.isfinite(first_look) else None,
            "search_spent": list(budget.spent),
        },
    }


def entry_of(record: Record) -> Entry:
    design = Design(record["learner"], record["approximator"], record["params"])
    points = zip(record["curve"], record["standard_errors"], record["weight_norms"], strict=True)
    curve = [Point(steps, float(mean), error, norm) for (steps, mean), error, norm in points]
    trial = Trial(design, curve=curve, verdict=record["stability"], **{name: record[name] for name in _OF_TRIAL})
    accounts = {name: record["accounts"][name] for name in ("advice_cost", "spent", "first_look")}
    return Entry(trial=trial, finished=True, **{name: record[name] for name in _OF_ENTRY}, **accounts)


def append(path: Path, records: list[Record]) -> None:
    with writing(path), path.open("a", encoding="utf-8") as log:
        log.write("".join(json.dumps({"format": FORMAT} | record) + "\n" for record in records))
        log.flush()
        os.fsync(log.fileno())


def read(path: Path) -> tuple[list[Record], int]:
    """The whole records, and where they end. What follows was cut off as it was being written."""
    records, end = [], 0
    with path.open("rb") as log:
        for number, line in enumerate(log, start=1):
            if not line.endswith(b"\n"):
                break
            end += len(line)
            if line.strip():
                records.append(_checked(line, f"Line {number} of {path}"))
    return records, end


def _checked(line: bytes, place: str) -> Record:
    try:
        record = json.loads(line)
        check_format(place, record.pop("format"), FORMAT)
        entry_of(record)
    except InputError as error:
        raise InputError(str(error) if place in str(error) else f"{place}: {error}") from None
    except DAMAGE:
        raise InputError(f"{place} is damaged. Delete that line to go on without its trial.") from None
    return record
