"""A Gymnasium vector environment, seen as a single one. Each episode is that of one member, drawn at random."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate


def as_single(vector: VectorEnv[Any, Any, Any]) -> gym.Env[Any, Any]:
    return _Members(vector) if type(vector) is SyncVectorEnv else _Lockstep(vector)


class _Single(gym.Env[Any, Any]):
    def __init__(self, vector: Any) -> None:
        self.vector, self.member = vector, 0
        self.observation_space, self.action_space = vector.single_observation_space, vector.single_action_space

    def _draw_member(self, seed: int | None) -> None:
        super().reset(seed=seed)
        self.member = int(self.np_random.integers(self.vector.num_envs))


class _Members(_Single):
    """Where the members are at hand, the others need not move."""

    def __getattr__(self, name: str) -> Any:
        """Such as `action_masks`."""
        if name.startswith("_") or name in ("vector", "member"):
            raise AttributeError(name)
        return self.vector.envs[self.member].get_wrapper_attr(name)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._draw_member(seed)
        return self.vector.envs[self.member].reset(seed=int(self.np_random.integers(2**31)), options=options)

    def step(self, action: Any) -> Any:
        return self.vector.envs[self.member].step(action)


class _Lockstep(_Single):
    """All take the member's action. The whole is reset after its episode, so its own autoreset is never seen."""

    def __init__(self, vector: Any) -> None:
        super().__init__(vector)
        self._mode = AutoresetMode(vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._draw_member(seed)
        seeds: Any = int(self.np_random.integers(2**31))
        if isinstance(self.vector.unwrapped, SyncVectorEnv | AsyncVectorEnv):  # so that an action is legal for all
            seeds = [seeds] * self.vector.num_envs
        observations, infos = self.vector.reset(seed=seeds, options=options)
        return self._own(observations), self._own_info(infos)

    def step(self, action: Any) -> Any:
        count, member = self.vector.num_envs, self.member
        room: Any = create_empty_array(self.action_space, count)
        actions = concatenate(self.action_space, [action] * count, room)
        observations, rewards, terminated, truncated, infos = self.vector.step(actions)
        observation, info, ended = self._own(observations), self._own_info(infos), np.logical_or(terminated, truncated)
        if self._mode == AutoresetMode.SAME_STEP and ended[member]:
            observation, info = info["final_obs"], info.get("final_info", {})
        if self._mode == AutoresetMode.DISABLED and ended.any() and not ended[member]:
            self.vector.reset(options={"reset_mask": ended})
        return observation, rewards[member], terminated[member], truncated[member], info

    def _own(self, observations: Any) -> Any:
        if isinstance(observations, np.ndarray):
            return observations[self.member]
        return list(iterate(self.vector.observation_space, observations))[self.member]

    def _own_info(self, infos: dict[str, Any]) -> dict[str, Any]:
        """Under `_key`, a vector environment says which members gave `key`."""
        return {
            key: self._own_info(values) if isinstance(values, dict) else values[self.member]
            for key, values in infos.items()
            if (
                infos[f"_{key}"][self.member] if f"_{key}" in infos else _is_for_each(key, values, self.vector.num_envs)
            )
        }


def _is_for_each(key: Any, values: Any, count: int) -> bool:
    return not str(key).startswith("_") and isinstance(values, np.ndarray) and values.shape[:1] == (count,)
