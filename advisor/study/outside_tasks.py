"""Environments that other people wrote, which the shipped knowledge base covers.

Their packages are no dependencies of ours: `knowledge_base/packages.txt` lists them, for whoever makes the records.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TimeLimit

from advisor.envs.spec import EnvSpec, find

GYMNASIUM = "gymnasium"
SET_ASIDE = ("icu-sepsis", "minatar", "mo-gymnasium")  # drawn at random. No model is chosen on them
# Each shares a group with the suite's families that it resembles. Every other package is a group of its own.
_GYMNASIUM_GROUPS = {
    "Hopper-v5": "locomotion",
    "LunarLander-v3": "lander",
    "Reacher-v5": "arm",
    "BipedalWalker-v3": "locomotion",
    "InvertedDoublePendulum-v5": "cart",
    "HalfCheetah-v5": "locomotion",
    "LunarLanderContinuous-v3": "lander",
    "Swimmer-v5": "locomotion",
    "Pusher-v5": "arm",
    "Walker2d-v5": "locomotion",
    "Ant-v5": "locomotion",
    "InvertedPendulum-v5": "cart",
}


class OutsideTask(NamedTuple):
    env_spec: EnvSpec
    package: str
    group: str

    def make(self) -> Any:
        """With its limit on an episode's steps."""
        env, limit = self.env_spec.make()
        return TimeLimit(env, limit) if limit else env


def _registered(module: str, name: str, **options: Any) -> Any:
    return gym.make(f"{module}:{name}", disable_env_checker=True, **options)


def _minatar(game: str) -> Any:
    return TimeLimit(import_module("minatar.gym").BaseEnv(game, use_minimal_action_set=True), 2500)


def _minigrid(name: str) -> Any:
    env = _registered("minigrid", f"MiniGrid-{name}-v0")
    return TimeLimit(import_module("minigrid.wrappers").ImgObsWrapper(env), env.unwrapped.max_steps)


def _rewards_summed(name: str) -> Any:
    env = _registered("mo_gymnasium", name, max_episode_steps=1000 if name == "minecart-v0" else 200)
    return import_module("mo_gymnasium.wrappers").LinearReward(env, np.ones(env.unwrapped.reward_space.shape))


def _prices(name: str) -> Any:
    return _registered("gym_anytrading", name, frame_bound=(50, 550), window_size=10)


def _simple_grid(name: str) -> Any:
    class FromCorner(gym.Wrapper[Any, Any, Any, Any]):
        def reset(self, *, seed: int | None = None, **_: Any) -> Any:
            return self.env.reset(seed=seed, options={"start_loc": 0, "goal_loc": 63})

    return FromCorner(_registered("gym_simplegrid", name, render_mode=None))


_PACKAGES: dict[str, tuple[Callable[[str], Any], list[str]]] = {
    "minatar": (_minatar, ["breakout", "space_invaders", "asterix", "freeway", "seaquest"]),
    "or-gymnasium": (
        partial(_registered, "or_gymnasium"),
        [
            *("InvManagement-v0", "Knapsack-v3", "Newsvendor-v0", "BinPacking-v0"),
            *("PortfolioOpt-v0", "TSP-v1", "InvManagement-v1"),
        ],
    ),
    "minigrid": (
        _minigrid,
        [
            "DoorKey-5x5",
            "Dynamic-Obstacles-6x6",
            "Unlock",
            "LavaGapS5",
            "MemoryS7",
            "SimpleCrossingS9N1",
            "Empty-Random-6x6",
        ],
    ),
    "popgym": (
        lambda name: _registered("popgym", f"popgym-{name}Easy-v0"),
        [
            *("RepeatPrevious", "NoisyPositionOnlyPendulum", "MineSweeper", "PositionOnlyCartPole"),
            *("HigherLower", "RepeatFirst", "CountRecall", "VelocityOnlyCartpole", "MultiarmedBandit"),
        ],
    ),
    "mo-gymnasium": (
        _rewards_summed,
        [
            *("four-room-v0", "minecart-v0", "water-reservoir-v0"),
            *("deep-sea-treasure-v0", "resource-gathering-v0", "fishwood-v0"),
        ],
    ),
    "gym-electric-motor": (
        partial(_registered, "gym_electric_motor", visualization=(), max_episode_steps=500),
        ["Cont-CC-PermExDc-v0", "Finite-CC-PMSM-v0", "Cont-TC-PMSM-v0", "Finite-SC-PermExDc-v0"],
    ),
    "gymnasium-robotics": (
        partial(_registered, "gymnasium_robotics"),
        ["PointMaze_UMaze-v3", "AdroitHandPen-v1", "PointMaze_MediumDense-v3", "PointMaze_Open-v3"],
    ),
    "mobile-env": (partial(_registered, "mobile_env"), ["mobile-small-central-v0"]),
    "gym-anytrading": (_prices, ["stocks-v0", "forex-v0"]),
    "flappy-bird-gymnasium": (
        partial(_registered, "flappy_bird_gymnasium", use_lidar=False, max_episode_steps=1000),
        ["FlappyBird-v0"],
    ),
    "icu-sepsis": (partial(_registered, "icu_sepsis"), ["Sepsis/ICU-Sepsis-v2"]),
    "gym-simplegrid": (_simple_grid, ["SimpleGrid-8x8-v0"]),
}


def _make(package: str, name: str) -> Any:
    return _PACKAGES[package][0](name)


def outside_tasks() -> list[OutsideTask]:
    """A first task of every package, then a second, and so on."""
    packages = [[OutsideTask(find(name), GYMNASIUM, group) for name, group in _GYMNASIUM_GROUPS.items()]]
    for package, (_, names) in _PACKAGES.items():
        env_specs = [EnvSpec(f"{package}/{name}", partial(_make, package, name)) for name in names]
        packages.append([OutsideTask(env_spec, package, package) for env_spec in env_specs])
    return [task for task in chain(*zip_longest(*packages)) if task]
