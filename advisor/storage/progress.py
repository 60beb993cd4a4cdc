"""`search.json`: what a search was asked, what it found of the task, and what it has decided."""

import json
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from advisor.credentials import without_secrets
from advisor.errors import InputError
from advisor.files import DAMAGE, check_format, replacing
from advisor.tasks import arguments
from advisor.tasks.own_code import code_digests
from advisor.tasks.source import Source, file_named
from advisor.trials.fingerprint import Fingerprint
from advisor.trials.task import Task
from advisor.tuning.order import Order

FORMAT = 1
_SAME_OR_NEW = "Go on with the same, or start another search in another folder."


@dataclass
class Progress:
    settings: dict[str, Any]
    code: dict[str, str]
    fingerprint: Fingerprint
    task: Task
    budget: float
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)
    local_store: str | None = None  # of MLflow
    online_steps: int | None = None
    spent: tuple[float, int] = (0.0, 0)  # seconds and steps
    round: int = 1
    decisions: dict[str, Any] = field(default_factory=dict)
    next_number: int = 0
    stopped_early: str | None = None
    winner: int | None = None  # of the last round that was finished
    outcome: dict[str, Any] | None = None  # once this round is finished; empty if nothing was learned

    @classmethod
    def of(cls, order: Order, fingerprint: Fingerprint, task: Task) -> Progress:
        return cls(_settings(order), _code(order.source), fingerprint, task, order.budget.total)

    @classmethod
    def read(cls, path: Path) -> Progress:
        try:
            data = json.loads(path.read_bytes())
            check_format(path, data.pop("format"), FORMAT)
            data["settings"]["env_kwargs"] = without_secrets(data["settings"]["env_kwargs"])
            return cls(
                **data | {"task": Task.from_data(data["task"]), "fingerprint": Fingerprint(*data["fingerprint"])}
            )
        except InputError:
            raise
        except DAMAGE:
            raise InputError(f"{path} is damaged, so its search cannot go on.") from None

    def write(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(json.dumps({"format": FORMAT} | vars(self) | {"task": self.task.to_data()}).encode())

    def require_same_order(self, order: Order) -> None:
        """A budget that was not stated becomes the search's own."""
        budget = order.budget
        if not budget.is_stated:
            budget.by_clock, budget.total = self.settings["kind of budget"] == "time", self.budget
        for name, value in _settings(order).items():
            was = self.settings[name]
            if value != was and not (name == "env_kwargs" and was == _as_first_stored(order.source.kwargs)):
                raise InputError(f"The search to resume had {name} {was!r:.200}, not {value!r:.200}. {_SAME_OR_NEW}")
        if budget.total < self.budget:
            had = f"{self.budget:g} s" if budget.by_clock else f"{self.budget:,.0f} steps"
            raise InputError(f"The search to resume had a budget of {had}, which may only grow. It is the total.")
        code = _code(order.source)
        if changed := [name for name in code.keys() & self.code.keys() if code[name] != self.code[name]]:
            raise InputError(
                f"The code of {', '.join(sorted(changed))} has changed since the search began. {_SAME_OR_NEW}"
            )

    def require_same_environment(self, fingerprint: Fingerprint) -> None:
        if difference := self.fingerprint.difference(fingerprint):
            raise InputError(f"The environment {self.task.name} has changed: {difference}. {_SAME_OR_NEW}")


def _settings(order: Order) -> dict[str, Any]:
    source, space, goal = order.source, order.space, order.goal
    settings = {
        "env": _short(source.name),
        "env_kwargs": arguments.to_data(source.kwargs),
        "max_episode_steps": source.max_episode_steps,
        "baseline": _short(source.baseline),
        "learner": sorted({name.lower() for name in space.learners}),
        "approximator": sorted({name.lower() for name in space.approximators}),
        "params": space.params,
        "objective": goal.objective,
        "target_return": goal.target,
        "online_steps": goal.online_steps,
        "seed": order.seed,
        "knowledge": order.knowledge and Path(order.knowledge).name,
        "kind of budget": "time" if order.budget.by_clock else "steps",
    }
    return json.loads(json.dumps(settings, default=_plain, skipkeys=True))


def _as_first_stored(kwargs: dict[str, Any]) -> Any:
    """By release 0.1.0, which kept only the type of what JSON lacks."""
    return json.loads(json.dumps(without_secrets(kwargs), default=_plain, skipkeys=True))


def _short(target: Any) -> Any:
    """A project may move."""
    return f"{file.name}:{target.rpartition(':')[2]}" if (file := file_named(target)) else target


def _plain(value: Any) -> Any:
    return (
        value.tolist()
        if isinstance(value, np.ndarray | np.generic)
        else getattr(value, "__name__", type(value).__name__)
    )


def _code(source: Source) -> dict[str, str]:
    return code_digests(source.target) | code_digests(source.baseline)
