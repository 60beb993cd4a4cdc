"""A hosted environment as the probe sees it."""

import io
import pickle
import weakref
from functools import cache
from types import FunctionType, ModuleType
from typing import Any, cast

import numpy as np
from gymnasium.envs.registration import EnvSpec as Registration

from advisor import watchdog
from advisor.envs.actions import action_levels
from advisor.envs.host import Host, layers
from advisor.envs.randomness import reseed
from advisor.envs.simulator import STEP, TERMINATED, TRUNCATED, reset_once, step_once
from advisor.envs.spaces import Space
from advisor.envs.structure import goal_coordinates, grid_coordinates, method_of
from advisor.kernels import Bools, Doubles, Ints

_MOST_LEVELS = 1024  # an integer Box with a wider range is read as continuous
_CHEAP_BYTES, _MOST_BYTES = 20_000, 2_000_000  # of a copy
_SHARED = (type, FunctionType, ModuleType, Registration)


def observation_levels(space: Space) -> Ints:
    counts = np.where(space.whole, space.high - space.low + 1, 0)
    return np.where(space.categorical | (counts <= _MOST_LEVELS), counts, 0).astype(np.int64)


class HostProbe:
    """Implements `metafeatures.Probeable`. Copies are pickled in memory only, which is far faster than `deepcopy`."""

    def __init__(self, host: Host) -> None:
        self._host, self._original = host, host.env
        self._reset, self._step = reset_once.compile(), step_once.compile()
        self._copyable = not any(map(is_rebuilt_by_pickle, layers(host.env)))
        self._loads, self.cheap_to_copy = False, True
        self.observation_levels, self.categorical = observation_levels(host.observations), host.observations.categorical
        self.action_levels = action_levels(host.actions)
        goals = goal_coordinates(host.observations) if method_of(layers(host.env), "compute_reward") else None
        self.grid_inputs, self.goal_inputs = grid_coordinates(host.observations).size, goals[0].size if goals else 0

    def reset(self, seed: int) -> Doubles:
        watchdog.beat()
        self.release()
        self._reset(self._host.restart(seed))
        return self._host.sim.observation.copy()

    def step(self, action: Doubles) -> tuple[Doubles, float, bool, bool]:
        watchdog.beat()
        sim = self._host.sim
        sim.action[:] = action
        reward, status = self._step(sim)
        return sim.observation.copy(), reward, status == TERMINATED, status == TRUNCATED

    def mask(self) -> Bools:
        return self._host.sim.mask

    def reseed(self, seed: int) -> None:
        reseed(self._host.env, seed)

    def save(self) -> Any:
        if not self._copyable:
            return None
        file, shared = io.BytesIO(), list[Any]()

        class Pickler(pickle.Pickler):
            def reducer_override(self, value: Any) -> Any:
                if isinstance(value, _SHARED) and value is not _shared:
                    shared.append(value)
                    return _shared, (len(shared) - 1,)
                refuse_resource(value)
                return NotImplemented

        try:
            Pickler(file, protocol=4).dump(self._host.env)
            self._copyable, self.cheap_to_copy = file.tell() <= _MOST_BYTES, file.tell() <= _CHEAP_BYTES
            self._loads = self._loads or _copy(file.getvalue(), shared) is not None
        except Exception:
            self._copyable = False
        return (file.getvalue(), shared, self.mask().copy(), self._host.sim.clock[STEP]) if self._copyable else None

    def load(self, saved: Any) -> None:
        data, shared, self._host.sim.mask[:], self._host.sim.clock[STEP] = saved
        self._host.swap(_copy(data, shared))

    def release(self) -> None:
        """Give the host its own environment back."""
        if self._host.env is not self._original:
            self._host.swap(self._original)


def _shared(_index: int) -> None:
    """Stands in a pickle for an object that copies share."""


def _copy(data: bytes, shared: list[Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return shared.__getitem__ if name == _shared.__name__ else super().find_class(module, name)

    return Unpickler(io.BytesIO(data)).load()


def is_rebuilt_by_pickle(layer: Any) -> bool:
    """Box2D and MuJoCo environments are made anew from their arguments, and lose their state."""
    return hasattr(layer, "_ezpickle_args")


def refuse_resource(value: Any) -> None:
    """Such as a client, a socket or a folder. A copy would share it with the original, and could free it."""
    if _is_resource(cast(Any, type(value))):
        raise pickle.PicklingError(f"a copy of its {type(value).__name__} could free what the original uses")


@cache
def _is_resource(kind: type) -> bool:
    if hasattr(kind, "__del__") or issubclass(kind, weakref.finalize):
        return True
    if hasattr(kind, "step") and hasattr(kind, "reset"):  # every environment has `close`, and no copy is closed
        return False
    return any(callable(getattr(kind, name, None)) for name in ("close", "disconnect", "cleanup", "shutdown"))
