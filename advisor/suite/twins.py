"""When compiled dynamics may stand in for a Python environment."""

from typing import Any

import gymnasium as gym
import numpy as np

from advisor.suite.dynamics import Dynamics
from advisor.suite.face import SuiteEnv
from advisor.suite.families import FAMILIES
from advisor.tasks.host import layers

_INERT_WRAPPERS = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)
_EPISODE_STATE = {"state", "spec", "_np_random", "_np_random_seed", "steps_beyond_terminated", "last_u"}


def compiled_dynamics(env: Any) -> Dynamics | None:
    """Only for a suite task, or a Gymnasium environment whose class, settings and wrappers are all unmodified."""
    *wrappers, core = layers(env)
    if any(type(wrapper) not in _INERT_WRAPPERS for wrapper in wrappers):
        return None
    if type(core) is SuiteEnv:
        return core.dynamics
    for family in FAMILIES.values():
        entry_point = f"{type(core).__module__}:{type(core).__qualname__}"
        if family.twin_of and gym.spec(family.twin_of).entry_point == entry_point and _has_default_settings(core):
            return family.make()
    return None


def _has_default_settings(env: Any) -> bool:
    settings, defaults = vars(env), vars(type(env)())
    return all(
        name in defaults and np.array_equal(value, defaults[name])
        for name, value in settings.items()
        if name not in _EPISODE_STATE
    )
