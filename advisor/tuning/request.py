"""What a user asks for. It is built and checked once, by the command, the API or the service, and passed whole."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from advisor.checks import as_flag, as_mapping, as_names, as_path, as_seconds, as_text, whole_number
from advisor.errors import InputError, unknown
from advisor.tuning.budget import Budget, parse_duration
from advisor.watchdog import DEFAULT_TIMEOUT
lazy from advisor.data.columns import checked_columns
lazy from advisor.designs.design import Design
lazy from advisor.designs.recipe import Recipe, read_recipe
lazy from advisor.envs.info import parse_limits
lazy from advisor.envs.rules import is_rule
lazy from advisor.envs.spec import EnvSpec, find
lazy from advisor.evaluation.goals import DISCOUNTED, OBJECTIVES, ONLINE, Goal
lazy from advisor.learners.interface import GAMMA
lazy from advisor.policies.policy import Policy, load
lazy from advisor.training.imitation import is_log
lazy from advisor.tuning.space import SearchSpace

_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(("env_kwargs", "reset_options", "test_kwargs", "params"), as_mapping),
    **dict.fromkeys(("learner", "approximator"), as_names),
    **dict.fromkeys(("out", "knowledge"), as_path),
    **dict.fromkeys(("server", "scheduler", "objective", "method", "to"), as_text),
    **dict.fromkeys(("resume", "track"), as_flag),
    **dict.fromkeys(
        ("steps", "episodes", "workers", "max_episode_steps", "online_steps"), partial(whole_number, least=1)
    ),
    "seed": partial(whole_number, least=0),
    "step_timeout": as_seconds,
    "limits": lambda name, value: parse_limits(name, value),
    "columns": lambda name, value: checked_columns(name, value),
    "budget": lambda _, value: parse_duration(value),
}


@dataclass(frozen=True, kw_only=True, repr=False)  # its arguments may hold a password
class Request:
    """The fields are the API's arguments, and None is one that was left out."""

    env: Any = None
    env_kwargs: dict[str, Any] | None = None
    reset_options: dict[str, Any] | None = None
    max_episode_steps: int | None = None
    step_timeout: float = DEFAULT_TIMEOUT
    budget: Any = None  # in seconds, once it is checked
    steps: int | None = None
    episodes: int | None = None
    seed: int | None = None
    design: Any = None
    learner: Any = None  # a list of names, once it is checked
    approximator: Any = None
    params: dict[str, Any] | None = None
    transitions: Any = None
    columns: dict[str, Any] | None = None
    policy: Any = None
    behaviour: Any = None
    method: str = "td"
    to: str = "sb3"
    objective: str = "final"
    target_return: float | None = None
    online_steps: int | None = None
    baseline: Any = None
    start_from: Any = None
    limits: Any = None
    test_env: Any = None
    test_kwargs: dict[str, Any] | None = None
    knowledge: Path | None = None
    server: str | None = None
    workers: int | None = None
    scheduler: str | None = None
    out: Path | None = None
    resume: bool = False
    track: bool = False
    diagnoses: bool = False  # whether the findings matter more than the policy

    def __post_init__(self) -> None:
        for item in fields(self):
            value = getattr(self, item.name)
            if item.name in _CHECKS and not (value is None and item.default is None):
                object.__setattr__(self, item.name, _CHECKS[item.name](item.name, value))
        if self.budget is not None and self.steps is not None:
            raise InputError("Give a budget in time or in steps, not both.")
        if self.steps is not None and self.episodes is not None:
            raise InputError("Give a number of steps or of episodes, not both.")
        if self.columns and self.transitions is None and self.design is None:
            raise InputError("Columns are those of a log. Name one with --transitions.")
        if self.knowledge and self.server:
            raise InputError(
                "A server ranks from its own records. Give --knowledge to `advisor serve`, or leave one out."
            )
        target = self.target_return
        if target is not None and not (isinstance(target, int | float | np.number) and abs(target) < 1e308):
            raise InputError(f"The target return must be a finite number, not {target!r:.80}.")

    @cached_property
    def env_spec(self) -> EnvSpec:
        found = find(self.env, self.env_kwargs, self.max_episode_steps, self.step_timeout)
        start = _rule_or_policy("start", self.start_from, takes_logs=True)
        baseline = (
            start
            if self.baseline is None and (start is None or not is_log(start))
            else _rule_or_policy("baseline", self.baseline)
        )
        options = dict(self.reset_options or {})
        return replace(found, reset_options=options, baseline=baseline, start=start, limits=self.limits or ())

    @cached_property
    def test_spec(self) -> EnvSpec | None:
        """The same environment keeps the arguments that `test_kwargs` does not override."""
        if self.test_env is None and not self.test_kwargs:
            return None
        own, kwargs = self.env_spec, self.test_kwargs or {}
        if self.test_env is not None:
            found = find(self.test_env, kwargs, self.max_episode_steps, self.step_timeout)
            if found.name != own.name or found.is_instance or own.is_instance:
                return replace(own, name=found.name, target=found.target, kwargs=found.kwargs)
        return replace(own, kwargs=own.kwargs | kwargs)

    @cached_property
    def allowed(self) -> Budget:
        return Budget(self.budget, self.steps)

    @cached_property
    def space(self) -> SearchSpace:
        return SearchSpace(self.learner or [], self.approximator or [], self.params or {}, self.transitions is not None)

    @cached_property
    def goal(self) -> Goal:
        """The discounted return is at the `gamma` that the user has fixed, or at the default."""
        if (objective := self.objective.lower()) not in OBJECTIVES:
            raise unknown("objective", self.objective, OBJECTIVES)
        if self.online_steps is not None and objective != ONLINE:
            raise InputError("A number of online steps goes with the objective online.")
        gamma = (self.params or {}).get(GAMMA.name, GAMMA.default) if objective == DISCOUNTED else 1.0
        if isinstance(gamma, str) and ".." in gamma:
            raise InputError("The discounted return needs one gamma, not a range.")
        if self.limits and objective == ONLINE:
            raise InputError("A limit holds for the final policy, so it does not go with the objective online.")
        target = None if self.target_return is None else float(self.target_return)
        return Goal(objective, target, GAMMA.checked(gamma), self.online_steps, self.limits or ())

    @cached_property
    def recipe(self) -> Recipe | None:
        if self.design is None:
            return None
        if isinstance(self.design, Design):
            return Recipe(self.design)
        return read_recipe(as_path("design, unless it is an advisor.Design,", self.design))

    def only(self, name: str) -> str | None:
        """The one learner or approximator that is named, where several would make no sense."""
        if len(names := getattr(self, name) or []) > 1:
            raise InputError(f"Name one {name}, not {len(names)}.")
        return names[0] if names else None


def _rule_or_policy(name: str, given: Any, *, takes_logs: bool = False) -> Any:
    """A rule's name stays text, since its code runs only in a worker. A log becomes a Path."""
    if given is None or is_rule(given) or isinstance(given, Policy):
        return given
    if isinstance(given, str | os.PathLike) and str(given).lower().endswith(".npz"):
        return load(Path(given))
    if isinstance(given, str) and all(given.rpartition(":")) and not Path(given).is_file():
        return given
    if takes_logs and (hasattr(given, "columns") or isinstance(given, str | os.PathLike)):
        return given if hasattr(given, "columns") else as_path(name, given).resolve()
    raise InputError(
        f"The {name} must be a function, or name one as file.py:function, or be a saved policy, not {given!r:.80}."
    )
