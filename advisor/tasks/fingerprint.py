"""What an environment shows of itself in a few seeded steps, so that a later run can tell that it has changed."""

import zlib
from typing import NamedTuple

import numpy as np

from advisor.envs.probing import HostProbe
from advisor.envs.simulator import LIMIT
from advisor.tasks.handle import EnvHandle
from metafeatures import Allowance, random_action

_FEWEST_STEPS, _MOST_STEPS = 20, 100


class Fingerprint(NamedTuple):
    observations: int
    actions: int
    limit: int
    play: list[list[float]]  # of each step, the reward and a blend of the observation. Empty unless it repeats

    def difference(self, other: Fingerprint) -> str | None:
        for name, what in (
            ("observations", "observation space"),
            ("actions", "action space"),
            ("limit", "episode limit"),
        ):
            if getattr(self, name) != getattr(other, name):
                return f"its {what} is another"
        for step, (was, now) in enumerate(zip(self.play, other.play, strict=False), start=1):
            for what, same in zip(("reward", "observation"), np.isclose(was, now, 1e-4, 1e-9), strict=True):
                if not same:
                    return f"the same seed and actions give another {what} at step {step}"
        return None


def take_fingerprint(handle: EnvHandle, steps: float, seconds: float) -> tuple[Fingerprint, int]:
    """Also the steps taken."""
    host, plays = handle.host, []
    host.sim.clock[LIMIT], each = handle.declared_limit, min(steps / 2, _MOST_STEPS)
    if each >= _FEWEST_STEPS:
        plays = [_play(HostProbe(host), Allowance(each, seconds / 2)) for _ in range(2)]
    shared = min(map(len, plays), default=0)
    repeats = shared >= _FEWEST_STEPS and plays[0][:shared] == plays[1][:shared]
    observations, actions = (zlib.crc32(repr(space.parts).encode()) for space in (host.observations, host.actions))
    return Fingerprint(observations, actions, handle.declared_limit, plays[0] if repeats else []), sum(map(len, plays))


def _play(probe: HostProbe, allowance: Allowance) -> list[list[float]]:
    rng, steps, ended = np.random.default_rng(0), list[list[float]](), True
    blend = rng.uniform(1, 2, len(probe.categorical))
    while not allowance.exhausted:
        if ended:
            probe.reset(int(rng.integers(2**31)))
        observation, reward, *endings = probe.step(random_action(probe, rng))
        steps.append([reward, float(blend @ observation)])
        ended = any(endings)
        allowance.spend(1)
    return steps
