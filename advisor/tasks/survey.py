"""Random play, which turns an open environment into a Task."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from advisor.envs.actions import unbounded_notes
from advisor.envs.host import Host, layers
from advisor.envs.masks import USUAL_KEYS, mask_code
from advisor.envs.probing import HostProbe
from advisor.envs.randomness import globals_restored
from advisor.envs.simulator import EPISODE, LIMIT, NO_LIMIT, RUNNING, STATUS, TOTAL_STEPS, TRUNCATED, reset_once
from advisor.errors import InputError
from advisor.preprocessing.adapter import Interface
from advisor.preprocessing.scales import measure_scales
from advisor.suite.dynamics import Counterexample
from advisor.tasks.endings import Endings, find_endings
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from metafeatures import Allowance, Walk, random_action, walk_and_measure

DEFAULT_CAP = 1_000
PROBE_SECONDS = 10.0  # only a slow environment gets near it
_COMPARED_STEPS = 10


def survey(
    handle: EnvHandle,
    seed: int,
    steps: float = math.inf,
    seconds: float = math.inf,
    *,
    thorough: bool = True,
    gamma: float = 1.0,
    tries_second: bool = False,
    ending_steps: float | None = None,
    measuring_seconds: float = math.inf,
) -> Task:
    """Random play finds the episodes' limit and the scales, and if `thorough` gives the whole profile.

    With `ending_steps`, the search for an episode's end has those steps of its own.
    """
    allowance, has_second, steps_aside = Allowance(steps, seconds), True, 0
    if tries_second and not (handle.dynamics or handle.env_spec.is_instance):
        has_second, steps_aside = _allows_second(handle, allowance.share(0.05))
    host, probe, rng = handle.host, HostProbe(handle.host), np.random.default_rng([seed, 1])
    steps_before = int(host.sim.clock[TOTAL_STEPS]) - steps_aside
    host.seeds_every_episode, host.sim.clock[LIMIT] = False, handle.declared_limit
    needs_seeds = host.forgets_its_seed() or _hides_a_generator(host, probe, allowance.share(0.05))
    limit, endings = handle.declared_limit, Endings()
    if limit == NO_LIMIT:
        if not handle.env_spec.default_limit:
            own = allowance.share(0.4) if ending_steps is None else Allowance(ending_steps, 0.4 * seconds)
            endings = find_endings(host, rng, own, gamma)
        limit = handle.env_spec.default_limit or max(DEFAULT_CAP, 2 * max(endings.lengths, default=0))
        host.sim.clock[LIMIT] = limit
    try:
        walk, profile = walk_and_measure(probe, rng, allowance.up_to(math.inf, measuring_seconds), thorough)
    finally:
        probe.release()
    if handle.env_spec.insists_on_limit:
        _require_reachable(limit, walk)
    seen, rewards, horizon = walk.observations, walk.rewards, _horizon(walk, limit)
    returns, discounted = [episode.total_reward for episode in walk.ended], _discounted_returns(walk, gamma)
    if endings.returns and not walk.ended:  # the walk saw only the start of an episode
        seen = np.vstack([seen[:: 1 + 4 * len(seen) // len(endings.observations)], *endings.observations])
        rewards, returns, discounted = np.append(rewards, endings.rewards), endings.returns, endings.discounted
        horizon, profile = max(endings.lengths), replace(profile, episode_length=float(np.mean(endings.lengths)))
    scales, source = measure_scales(host.observations, seen, walk.levels, rewards), host.mask_source
    mask_key = source.name if source and source.place == "observation" else None
    interface = Interface(host.observations, host.actions, scales, host.masked, mask_key, host.masks.seems_to_list)
    notes = _left_out(interface) + unbounded_notes(host.actions) + _hosting_notes(handle)
    if not has_second:
        notes.append("The environment allows only one instance in a process, so training and evaluation shared one.")
    return Task(
        handle.env_spec.label,
        interface,
        profile,
        limit,
        handle.declared_limit == NO_LIMIT,
        horizon,
        needs_seeds,
        handle.dynamics is not None,
        returns,
        int(host.sim.clock[TOTAL_STEPS]) - steps_before,
        notes,
        counterexample_of(handle),
        discounted,
        has_second,
        mask_code(source, layers(host.env), host.info, [part.path[0] for part in host.observations.parts if part.path]),
    )


def _allows_second(handle: EnvHandle, allowance: Allowance) -> tuple[bool, int]:
    """Not if it cannot be made, or if its reset changes the first one's episode. Also the steps taken."""
    probe, steps = HostProbe(handle.host), 0

    def first_step(second: Host | None) -> bytes:
        nonlocal steps
        probe.reset(0)
        if second:
            with globals_restored():
                second.reset_aside(1)
        steps += 1
        allowance.spend(1)
        observation = probe.step(random_action(probe, np.random.default_rng(0)))[0]
        handle.host.sim.clock[EPISODE] = 0
        return observation.tobytes()

    alone = {first_step(None), first_step(None)}
    with suppress(InputError):
        if (second := handle.second_host()) and (first_step(second) in alone or len(alone) > 1):
            return True, steps
    handle.reopen_alone()
    return False, steps


def _hosting_notes(handle: EnvHandle) -> list[str]:
    notes, source = [], handle.host.mask_source
    if names := ", ".join(handle.left_out_wrappers):
        notes.append(
            f"Left out, since a fresh copy lacks their running statistics: {names}. Returns are in the units beneath "
            "those wrappers. The policy scales for itself, so use it on the environment without them."
        )
    if source and source.name not in USUAL_KEYS:
        notes.append(f"{source} is used as the action mask.")
    return notes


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
