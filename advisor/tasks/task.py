"""What random play found out about an environment, as plain data."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, get_type_hints

import numpy as np

from advisor.checks import typed
from advisor.envs.simulator import NO_LIMIT
from advisor.envs.spaces import Space
from advisor.preprocessing.adapter import Interface, check_interface
from advisor.preprocessing.scales import Scales
from advisor.suite.dynamics import Counterexample
from metafeatures import Profile


@dataclass(frozen=True)
class Task:
    name: str
    interface: Interface
    profile: Profile
    limit: int  # on the steps of an episode
    limit_is_ours: bool
    horizon: int  # the steps to allow for one episode
    seeds_every_episode: bool
    compiled: bool
    random_returns: list[float]
    survey_steps: int
    notes: list[str]
    counterexample: Counterexample | None = None
    random_objectives: list[float] = field(default_factory=list)  # the same episodes, discounted as the search's are
    allows_two_instances: bool = True  # in one process
    mask_code: str = 'info["action_mask"]'  # how its user gets the mask, in Python

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Task:
        parts = data["interface"]
        spaces = Space.from_data(parts["observations"]), Space.from_data(parts["actions"])
        interface = Interface(
            *spaces,
            Scales.from_data(parts["scales"]),
            parts["masked"],
            parts.get("mask_key"),
            parts.get("mask_lists", False),
        )
        check_interface(interface)
        hints = get_type_hints(cls)
        rest = {name: typed(value, hints[name]) for name, value in data.items() if name != "interface"}
        task = cls(interface=interface, **rest)
        if not (0 < task.horizon <= task.limit <= NO_LIMIT and task.profile.step_seconds > 0):
            raise ValueError("the task has no steps")
        for name, value in task.profile.values().items():
            typed(value, get_type_hints(Profile)[name])
        return task

    def to_data(self) -> dict[str, Any]:
        """Without the counterexample, which its EnvHandle has."""
        return asdict(replace(self, counterexample=None))

    @property
    def random_return(self) -> float | None:
        return float(np.mean(self.random_returns)) if self.random_returns else None

    @property
    def random_objective(self) -> float | None:
        """What validations are compared with."""
        return float(np.mean(self.random_objectives)) if self.random_objectives else None

    @property
    def step_seconds(self) -> float:
        """In training. The records' cost of a learner includes a compiled task's."""
        return 0.0 if self.compiled else self.profile.step_seconds

    def most_steps(self, steps: float, seconds: float) -> float:
        return min(steps, seconds / self.step_seconds) if self.step_seconds else steps
