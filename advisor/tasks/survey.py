"""Random play, which turns an open environment into a Task."""

import math
from typing import Any

import numpy as np

from advisor.envs.actions import unbounded_notes
from advisor.envs.host import Host
from advisor.envs.probing import HostProbe
from advisor.envs.simulator import EPISODE, LIMIT, NO_LIMIT, RUNNING, STATUS, TOTAL_STEPS, TRUNCATED, reset_once
from advisor.errors import InputError
from advisor.preprocessing.adapter import Interface
from advisor.preprocessing.scales import measure_scales
from advisor.suite.dynamics import Counterexample
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from metafeatures import Allowance, Walk, random_action, walk_and_measure

DEFAULT_CAP = 1_000
PROBE_SECONDS = 10.0  # only a slow environment gets near it
_SCOUT_STEPS, _SCOUT_EPISODES = 10_000, 3
_COMPARED_STEPS = 10


def survey(
    handle: EnvHandle,
    seed: int,
    steps: float = math.inf,
    seconds: float = math.inf,
    *,
    thorough: bool = True,
    gamma: float = 1.0,
) -> Task:
    """Random play finds the episodes' limit and the scales, and if `thorough` gives the whole profile."""
    host, probe, rng = handle.host, HostProbe(handle.host), np.random.default_rng([seed, 1])
    allowance, steps_before = Allowance(steps, seconds), int(host.sim.clock[TOTAL_STEPS])
    host.seeds_every_episode, host.sim.clock[LIMIT] = False, handle.declared_limit
    needs_seeds = host.forgets_its_seed() or _hides_a_generator(host, probe, allowance.share(0.05))
    limit = handle.declared_limit
    if limit == NO_LIMIT:
        limit = handle.env_spec.default_limit or max(
            DEFAULT_CAP, 2 * _longest_episode(probe, rng, allowance.share(0.3))
        )
        host.sim.clock[LIMIT] = limit
    try:
        walk, profile = walk_and_measure(probe, rng, allowance, thorough)
    finally:
        probe.release()
    if handle.env_spec.insists_on_limit:
        _require_reachable(limit, walk)
    scales = measure_scales(host.observations, walk.observations, walk.levels, walk.rewards)
    interface = Interface(host.observations, host.actions, scales, host.masked)
    return Task(
        handle.env_spec.label,
        interface,
        profile,
        limit,
        handle.declared_limit == NO_LIMIT,
        _horizon(walk, limit),
        needs_seeds,
        handle.dynamics is not None,
        [episode.total_reward for episode in walk.ended],
        int(host.sim.clock[TOTAL_STEPS]) - steps_before,
        _left_out(interface) + unbounded_notes(host.actions),
        counterexample_of(handle),
        _discounted_returns(walk, gamma),
    )


def _hides_a_generator(host: Host, probe: HostProbe, allowance: Allowance) -> bool:
    """Such as one in a simulator's C code. Only a seed reaches it, so a trial could not pause and go on unchanged."""

    def next_episode(earlier_seed: int, suspended: list[Any] | None) -> list[bytes]:
        probe.reset(earlier_seed)
        host.sim.clock[EPISODE] -= 1  # messages count only the episodes that are played
        reset_once.compile()(host.resume(suspended) if suspended else host.sim)
        rng, seen = np.random.default_rng(0), [host.sim.observation.tobytes()]
        while len(seen) <= _COMPARED_STEPS and host.sim.clock[STATUS] == RUNNING and not allowance.exhausted:
            observation, reward, *_ = probe.step(random_action(probe, rng))
            allowance.spend(1)
            seen.append(np.append(observation, reward).tobytes())
        return seen

    def differ(first: list[bytes], second: list[bytes]) -> bool:
        return any(one != other for one, other in zip(first, second, strict=False))

    probe.reset(0)
    host.sim.clock[STATUS] = TRUNCATED
    host.sim.clock[EPISODE] -= 1
    suspended, unbroken = host.suspend(), next_episode(0, None)
    return differ(unbroken, next_episode(1, suspended)) and not differ(unbroken, next_episode(0, None))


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


def counterexample_of(handle: EnvHandle) -> Counterexample | None:
    return handle.dynamics.counterexample if handle.dynamics else None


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
