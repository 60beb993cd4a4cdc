"""An environment that is open in this process: instances to train on, and one to evaluate on."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from advisor import watchdog
from advisor.envs.blame import users_code
from advisor.envs.host import Host, layers, time_limits
from advisor.envs.normalisers import without_normalisers
from advisor.envs.randomness import globals_restored, sources_of
from advisor.envs.simulator import LIMIT, NO_LIMIT, Sim
from advisor.envs.spec import EnvSpec
from advisor.envs.vector import as_single
from advisor.errors import InputError
from advisor.suite.dynamics import Dynamics
from advisor.suite.twins import compiled_dynamics
from advisor.tasks.task import Task


class EnvHandle:
    def __init__(self, env_spec: EnvSpec) -> None:
        self.env_spec, self._closing = env_spec, ExitStack()
        self.left_out_wrappers: list[str] = []
        self._second: Host | None = None
        self._further: list[Host] = []  # to train on
        try:
            env, limit = env_spec.make()
            self.host, self._innermost = self._hosted(env, limit), layers(env)[-1]
        except BaseException:
            self.close()
            raise
        self.env, self.declared_limit = self.host.env, int(self.host.sim.clock[LIMIT])

    @cached_property
    def dynamics(self) -> Dynamics | None:
        return None if self.env_spec.reset_options or self.env_spec.limits else compiled_dynamics(self.env)

    @property
    def evaluation_host(self) -> Host:
        return self._second or self.host

    def second_host(self) -> Host | None:
        """On another instance, which is made when first asked for. None if there can be only one."""
        if self._second is None:
            self._second = self._another_host() or self.host
        return None if self._second is self.host else self._second

    def training_hosts(self, task: Task, count: int) -> list[Host]:
        """Fewer, if there cannot be so many."""
        while task.allows_two_instances and len(self._further) < count - 1 and (host := self._another_host()):
            self._further.append(host)
        return [self.host, *self._further][:count]

    def reopen_alone(self) -> None:
        """After a second instance has failed, or has disturbed the first."""
        with suppress(InputError):
            self.close()
        self.host = self._second = self._hosted(*self.env_spec.make())
        self.env, self._further = self.host.env, []

    def evaluates_apart(self, task: Task) -> bool:
        """Whether a policy can be evaluated in the middle of a training episode."""
        return self.dynamics is not None or (task.allows_two_instances and self.second_host() is not None)

    def start(self, task: Task, seed: int) -> Sim:
        """A simulator to train on, whose future depends on `seed` alone."""
        return self.start_several(task, [seed])[0]

    def start_several(self, task: Task, seeds: list[int]) -> list[Sim]:
        if self.dynamics:
            return [self.dynamics.sim(seed, task.limit) for seed in seeds]
        hosts = self.training_hosts(task, len(seeds))
        return [_set_up(host, task).restart(seed) for host, seed in zip(hosts, seeds, strict=False)]

    def suspend(self, sim: Sim) -> Any:
        """What `resume` goes on from, in any process. None in the middle of an episode of a Python environment."""
        return sim._replace(config=np.zeros(0)) if self.dynamics else self.host.suspend()

    def resume(self, task: Task, suspended: Any) -> Sim:
        if self.dynamics:
            return suspended._replace(config=np.asarray(self.dynamics.config, np.float64))
        return _set_up(self.host, task).resume(suspended)

    def evaluation(self, task: Task, *, real: bool) -> tuple[Sim, Callable[[int], object]]:
        """A simulator, and a function that seeds its next episode with 128 bits. A twin stands in unless `real`."""
        if self.dynamics and not real:
            sim = self.dynamics.sim(0, task.limit)
            return sim, seeder(sim.rng)
        host = _set_up(self.evaluation_host, task)
        sources = sources_of(host.env)
        return host.restart(0), lambda seed: host.restart(seed % 2**31, sources)

    def close(self) -> None:
        self._closing.close()

    def _another_host(self) -> Host | None:
        watchdog.beat()
        if not self.env_spec.is_instance:
            with suppress(InputError), globals_restored():
                env, limit = self.env_spec.make()
                if layers(env)[-1] is not self._innermost:
                    return self._hosted(env, limit)
        return None

    def _hosted(self, env: Any, limit: int | None) -> Host:
        if not self.env_spec.is_instance and hasattr(env, "close"):
            self._closing.callback(users_code("while it was being closed")(env.close))
        env, self.left_out_wrappers = without_normalisers(env, self._closing)
        if isinstance(env, VectorEnv):
            env, limit = as_single(env), limit or getattr(env.unwrapped.spec, "max_episode_steps", None)
        for wrapper in time_limits(env):
            self._closing.callback(setattr, wrapper, "_max_episode_steps", wrapper._max_episode_steps)
            wrapper._max_episode_steps = self.env_spec.max_episode_steps or wrapper._max_episode_steps
        limit = min([limit or NO_LIMIT, *(wrapper._max_episode_steps for wrapper in time_limits(env))])
        return Host(env, limit, self.env_spec.reset_options)


def seeder(rng: np.random.Generator) -> Callable[[int], None]:
    """A function that gives `rng` a state, ten times faster than seeding would."""
    bits, state = rng.bit_generator, np.random.PCG64(0).state

    def set_state(seed: int) -> None:
        state["state"]["state"] = seed
        bits.state = state

    return set_state


def _set_up(host: Host, task: Task) -> Host:
    host.seeds_every_episode, host.sim.clock[LIMIT] = task.seeds_every_episode, task.limit
    host.masks.lists |= task.interface.mask_lists
    return host
