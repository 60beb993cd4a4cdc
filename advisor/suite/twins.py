"""When compiled dynamics may stand in for a Python environment."""

import sys
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec, module_from_spec
from types import FunctionType
from typing import Any

import gymnasium as gym
import numpy as np

from advisor.envs.class_constants import is_constant
from advisor.envs.host import layers
from advisor.suite.dynamics import Dynamics
from advisor.suite.environment import SuiteEnv
from advisor.suite.families import FAMILIES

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
        if family.twin_of and gym.spec(family.twin_of).entry_point == entry_point and _is_unmodified(core):
            return family.make()
    return None


def _is_unmodified(env: Any) -> bool:
    """Beside a fresh copy of its module, since its class or the module may have been changed too."""
    module = sys.modules[type(env).__module__]
    fresh = _fresh_copy(module.__name__)
    original = fresh[type(env).__name__]
    settings = {name: value for name, value in vars(env).items() if name not in _EPISODE_STATE}
    return (
        _agree({name: vars(module).get(name) for name in fresh}, fresh)
        and _agree(vars(type(env)), vars(original))
        and _agree(settings, vars(original()))
    )


@cache
def _fresh_copy(name: str) -> dict[str, Any]:
    spec = find_spec(name)
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    return vars(module)


def _agree(values: Mapping[str, Any], originals: Mapping[str, Any]) -> bool:
    for name, value in values.items():
        if name == "metadata" or (name.startswith("__") and name != "__init__"):
            continue
        if name not in originals:
            return False
        original = originals[name]
        if isinstance(original, FunctionType):
            if any(getattr(value, part, None) != getattr(original, part) for part in ("__code__", "__defaults__")):
                return False
        elif (is_constant(original) or isinstance(original, gym.Space)) and not np.array_equal(value, original):
            return False
    return True
