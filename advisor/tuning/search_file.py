"""`search.json`: what a search was asked, and what it found of the task."""

import json
import re
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from advisor.checks import typed
from advisor.credentials import without_secrets
from advisor.envs import arguments
from advisor.envs.own_code import code_digests
from advisor.envs.spec import EnvSpec, file_named
from advisor.errors import InputError
from advisor.evaluation.goals import DISCOUNTED
from advisor.files import DAMAGE, check_format, read_at_most, replacing
from advisor.tasks.fingerprint import Fingerprint
from advisor.tasks.task import Task
from advisor.training.stored_task import name_of
from advisor.tuning.request import Request

FORMAT = 2
_SAME_OR_NEW = "Go on with the same, or start another search in another folder."


@dataclass
class SearchFile:
    settings: dict[str, Any]
    code: dict[str, str]
    fingerprint: Fingerprint
    task: Task
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)
    local_store: str | None = None  # of MLflow
    progress: dict[str, Any] | None = None  # of format 1, which had no event log

    @classmethod
    def of(cls, request: Request, fingerprint: Fingerprint, task: Task) -> SearchFile:
        settings = _settings(request) | {"kind of budget": "time" if request.allowed.by_clock else "steps"}
        return cls(settings, _code(request.env_spec), fingerprint, task)

    @classmethod
    def read(cls, path: Path) -> SearchFile:
        try:
            data = json.loads(read_at_most(path, 2**28))
            check_format("It", found := data.pop("format"), FORMAT)
            settings = dict(data["settings"]) | {"env_kwargs": without_secrets(data["settings"]["env_kwargs"])}
            fingerprint, task = typed(data["fingerprint"], Fingerprint), Task.from_data(data["task"])
            search = cls(settings, dict(data["code"]), fingerprint, task, typed(data["identity"], str))
            search.local_store, search.progress = typed(data["local_store"], str | None), data if found == 1 else None
            if not re.fullmatch("[0-9a-f]+", search.identity) or settings["kind of budget"] not in ("time", "steps"):
                raise ValueError(search.identity)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except DAMAGE:
            raise InputError(f"{path} is damaged, so its search cannot go on.") from None
        if found == 1 and settings.get("objective") != DISCOUNTED:
            search.task = replace(task, random_objectives=task.random_returns)
        return search

    @property
    def by_clock(self) -> bool:
        return self.settings["kind of budget"] == "time"

    def write(self, path: Path) -> None:
        data = {name: value for name, value in vars(self).items() if name != "progress"}
        with replacing(path) as file:
            file.write(json.dumps({"format": FORMAT} | data | {"task": self.task.to_data()}).encode())

    def require_same_request(self, request: Request) -> None:
        settings = _settings(request)
        if request.budget or request.steps:
            settings["kind of budget"] = "time" if request.budget else "steps"
        for name, value in settings.items():
            was = self.settings.get(name)
            if value != was and not (name == "env_kwargs" and was == _as_first_stored(request.env_spec.kwargs)):
                raise InputError(f"The search to resume had {name} {was!r:.200}, not {value!r:.200}. {_SAME_OR_NEW}")
        code = _code(request.env_spec)
        if changed := [name for name in code.keys() & self.code.keys() if code[name] != self.code[name]]:
            raise InputError(
                f"The code of {', '.join(sorted(changed))} has changed since the search began. {_SAME_OR_NEW}"
            )

    def require_same_environment(self, fingerprint: Fingerprint) -> None:
        if difference := self.fingerprint.difference(fingerprint):
            raise InputError(f"The environment {self.task.name} has changed: {difference}. {_SAME_OR_NEW}")


def _settings(request: Request) -> dict[str, Any]:
    env_spec, space, goal = request.env_spec, request.space, request.goal
    settings = {
        "env": _short(env_spec.name),
        "env_kwargs": arguments.to_data(env_spec.kwargs),
        "reset_options": arguments.to_data(env_spec.reset_options) or None,
        "max_episode_steps": env_spec.max_episode_steps,
        "baseline": _short(env_spec.baseline),
        "start_from": None if env_spec.start is None else _short(name_of(env_spec.start)),
        "limits": list(map(str, env_spec.limits)) or None,
        "learner": sorted({name.lower() for name in space.learners}),
        "approximator": sorted({name.lower() for name in space.approximators}),
        "params": space.params,
        "objective": goal.objective,
        "target_return": goal.target,
        "online_steps": goal.online_steps,
        "seed": request.seed or 0,
        "knowledge": request.knowledge and Path(request.knowledge).name,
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


def _code(env_spec: EnvSpec) -> dict[str, str]:
    return code_digests(env_spec.target) | code_digests(env_spec.baseline)
