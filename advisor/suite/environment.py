"""The Gymnasium face of every suite task."""

from typing import Any

import gymnasium as gym
import numpy as np

from advisor.envs.simulator import NO_LIMIT, TERMINATED, reset_once, step_once
from advisor.suite.families import FAMILIES
from advisor.suite.modifiers import Modifiers, modified


class SuiteEnv(gym.Env[Any, Any]):
    def __init__(self, family: str, **options: Any) -> None:
        modifiers = Modifiers(**{name: options.pop(name) for name in Modifiers._fields if name in options})
        self.dynamics = modified(FAMILIES[family].make(**options), modifiers)
        self.observation_space, self.action_space = self.dynamics.observation_space, self.dynamics.action_space
        self.sim = self.dynamics.sim(seed=0, limit=NO_LIMIT)

    @property
    def P(self) -> dict[int, Any] | None:
        return self.dynamics.table() if self.dynamics.table else None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.sim = self.sim._replace(rng=self.np_random)
        reset_once.compile()(self.sim)
        return self._observation(), self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.action_space.shape and not 0 <= action < len(self.sim.mask):
            raise ValueError(f"action {action!r} is not in {self.action_space}")
        self.sim.action[:] = np.clip(action, -1, 1) if isinstance(self.action_space, gym.spaces.Box) else action
        reward, status = step_once.compile()(self.sim)
        return self._observation(), reward, status == TERMINATED, False, self._info()

    def _observation(self) -> Any:
        observation = self.sim.observation.astype(self.observation_space.dtype)
        return observation if self.observation_space.shape else observation[0]

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self.sim.mask.astype(np.int8)} if self.dynamics.masked else {}
