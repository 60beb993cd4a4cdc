"""An environment in canonical form: opened as a Bench in any process, and surveyed once into a Task."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from advisor.adapters.adapter import Interface, check_interface
from advisor.adapters.scales import Scales, measure_scales
from advisor.errors import InputError
from advisor.suite.dynamics import Counterexample, Dynamics
from advisor.suite.twins import compiled_dynamics
from advisor.tasks.actions import unbounded_notes
from advisor.tasks.blame import users_code
from advisor.tasks.host import Host, time_limits
from advisor.tasks.probing import HostProbe
from advisor.tasks.simulator import LIMIT, NO_LIMIT, TOTAL_STEPS, Sim
from advisor.tasks.source import Source
from advisor.tasks.spaces import Space
from metafeatures import Allowance, Profile, Walk, random_action, walk_and_measure

DEFAULT_CAP = 1_000
_SCOUT_STEPS, _SCOUT_EPISODES = 10_000, 3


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

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Task:
        parts = data["interface"]
        spaces = Space.from_data(parts["observations"]), Space.from_data(parts["actions"])
        interface = Interface(*spaces, Scales.from_data(parts["scales"]), parts["masked"])
        check_interface(interface)
        return replace(cls(**data), interface=interface, profile=Profile.from_data(data["profile"]))

    def to_data(self) -> dict[str, Any]:
        """Without the counterexample, which its Bench has."""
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


class Bench:
    def __init__(self, source: Source, post: Callable[[Any], object] = str) -> None:
        self.source, self.post = source, post  # which reaches the coordinator in the middle of a job
        self.env, limit = source.make()
        self._own_limits = [(wrapper, wrapper._max_episode_steps) for wrapper in time_limits(self.env)]
        for wrapper, own in self._own_limits:
            wrapper._max_episode_steps = source.max_episode_steps or own
        try:
            self.host = Host(
                self.env, limit and min([limit, *(each._max_episode_steps for each in time_limits(self.env))])
            )
        except BaseException:
            self.close()
            raise
        self.declared_limit = int(self.host.sim.clock[LIMIT])

    @cached_property
    def dynamics(self) -> Dynamics | None:
        return compiled_dynamics(self.env)

    def start(self, task: Task, seed: int, real: bool = False) -> Sim:
        """A simulator between episodes, whose future depends on `seed` alone. A twin stands in unless `real`."""
        if self.dynamics and not real:
            return self.dynamics.sim(seed, task.limit)
        self.host.seeds_every_episode, self.host.sim.clock[LIMIT] = task.seeds_every_episode, task.limit
        return self.host.restart(seed)

    def close(self) -> None:
        for wrapper, own in self._own_limits:  # an instance goes back to its user
            wrapper._max_episode_steps = own
        if not self.source.is_instance and hasattr(self.env, "close"):
            with users_code("while it was being closed"):
                self.env.close()


def survey(
    bench: Bench,
    seed: int,
    steps: float = math.inf,
    seconds: float = math.inf,
    thorough: bool = True,
    gamma: float = 1.0,
) -> Task:
    """Random play finds the episodes' limit and the scales, and if `thorough` gives the whole profile."""
    host, probe, rng = bench.host, HostProbe(bench.host), np.random.default_rng([seed, 1])
    allowance, steps_before = Allowance(steps, seconds), int(host.sim.clock[TOTAL_STEPS])
    forgets_its_seed = host.forgets_its_seed()
    host.sim.clock[LIMIT] = limit = bench.declared_limit
    if limit == NO_LIMIT:
        limit = bench.source.default_limit or max(DEFAULT_CAP, 2 * _longest_episode(probe, rng, allowance.share(0.3)))
        host.sim.clock[LIMIT] = limit
    try:
        walk, profile = walk_and_measure(probe, rng, allowance, thorough)
    finally:
        probe.release()
    if bench.source.insists_on_limit:
        _require_reachable(limit, walk)
    scales = measure_scales(host.observations, walk.observations, walk.levels, walk.rewards)
    interface = Interface(host.observations, host.actions, scales, host.masked)
    return Task(
        bench.source.label,
        interface,
        profile,
        limit,
        bench.declared_limit == NO_LIMIT,
        _horizon(walk, limit),
        forgets_its_seed,
        bench.dynamics is not None,
        [episode.total_reward for episode in walk.ended],
        int(host.sim.clock[TOTAL_STEPS]) - steps_before,
        _left_out(interface) + unbounded_notes(host.actions),
        counterexample_of(bench),
        _discounted_returns(walk, gamma),
    )


def _require_reachable(limit: int, walk: Walk) -> None:
    """Past its own time limit an environment may do anything, so it is never stepped there."""
    cut = [episode.length for episode in walk.ended if not episode.terminated]
    if len(cut) > 1 and min(cut) == max(episode.length for episode in walk.episodes) < limit:
        raise InputError(
            f"The environment itself truncates every episode after {cut[0]:,} steps, so none can last for "
            f"max_episode_steps={limit}. Lengthen them through its own arguments, or leave that limit out."
        )


def _discounted_returns(walk: Walk, gamma: float) -> list[float]:
    ends = np.cumsum([episode.length for episode in walk.episodes])
    pieces = zip(walk.episodes, np.split(walk.rewards * gamma**walk.ages, ends[:-1]), strict=True)
    return [float(rewards.sum()) for episode, rewards in pieces if episode.ended]


def counterexample_of(bench: Bench) -> Counterexample | None:
    return bench.dynamics.counterexample if bench.dynamics else None


def _longest_episode(probe: HostProbe, rng: np.random.Generator, allowance: Allowance) -> int:
    """Among a few that end by themselves; 0 if none does."""
    longest, steps_left = 0, _SCOUT_STEPS
    for _ in range(_SCOUT_EPISODES):
        probe.reset(int(rng.integers(2**31)))
        length, ended = 0, False
        while not ended:
            if allowance.exhausted or length == steps_left:
                return longest
            ended = any(probe.step(random_action(probe, rng))[2:])
            allowance.spend(1)
            length += 1
        longest, steps_left = max(longest, length), steps_left - length
    return longest


def _horizon(walk: Walk, limit: int) -> int:
    """A better policy may last to the limit, unless the environment ends its episodes at one fixed length."""
    lengths = {episode.length for episode in walk.ended}
    fixed = len(lengths) == 1 and (len(walk.ended) > 1 or not walk.ended[0].terminated)
    return lengths.pop() if fixed else limit


def _left_out(interface: Interface) -> list[str]:
    space, unused = interface.observations, interface.scales.unused
    notes = [f"Left out: {part}." for part in space.left_out]
    if unused:
        names = ", ".join(map(space.name_of, unused[:3])) + (f" and {len(unused) - 3} more" if len(unused) > 3 else "")
        notes.append(f"Left out, since it can take only one value: {names}.")
    return notes
