"""A policy's return on fresh episodes."""

import math
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy from scipy.special import stdtrit

from advisor.envs.chunks import in_chunks
from advisor.envs.simulator import RUNNING, STATUS
from advisor.errors import InputError
from advisor.evaluation.episodes import CAPPED, FINISHED, NOTED, play_steps
from advisor.evaluation.kpis import Totals, keys_in, summing_into
from advisor.evaluation.seeds import episode_seeds
from advisor.kernels import Doubles, DoubleTable
from advisor.policies.acting import Actor
from advisor.policies.policy import Policy
from advisor.tasks.handle import EnvHandle, seeder
from advisor.tasks.task import Task
from metafeatures import Allowance

_WORST_SHARE = 0.05
_NOTED_STEPS, _TRAIL_ROWS = 20_000, 600


@dataclass(frozen=True)
class Score:
    returns: list[float]
    capped: int = 0  # episodes that the limit cut short
    steps: int = 0
    discounted: list[float] = field(default_factory=list)
    trail: list[list[float]] = field(default_factory=list)  # with two inputs: those, and the return still to come
    totals: list[dict[str, list[float]]] = field(default_factory=list)  # of the numbers in each episode's info

    def __repr__(self) -> str:
        return f"Score(mean_return={self.mean_return}, ci95={self.ci95}, episodes={self.episodes})"

    def __add__(self, more: Score) -> Score:
        return Score(
            self.returns + more.returns,
            self.capped + more.capped,
            self.steps + more.steps,
            self.discounted + more.discounted,
            self.trail or more.trail,
            self.totals + more.totals,
        )

    def __sub__(self, other: Score) -> Score:
        """Episode by episode, over those that both played."""
        return Score([ours - theirs for ours, theirs in zip(self.returns, other.returns, strict=False)])

    def sums_of(self, key: str) -> Score:
        """Each episode's sum of a number in `info`, in place of its return."""
        return Score([totals[key][0] if key in totals else 0.0 for totals in self.totals])

    def kpi(self, key: str) -> dict[str, Any] | None:
        lasts, sums = [totals[key][1] for totals in self.totals if key in totals], self.sums_of(key)
        last = float(np.mean(lasts)) if lasts else None
        return {"mean": sums.mean_return, "ci95": sums.ci95, "last": last} if self.totals else None

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @property
    def mean_return(self) -> float | None:
        return float(np.mean(self.returns)) if self.returns else None

    @property
    def mean(self) -> float:
        """Where there is sure to be an episode."""
        return float(np.mean(self.returns))

    @property
    def worst_returns(self) -> float | None:
        """The mean of the worst 5%."""
        return Score(sorted(self.returns)[: math.ceil(_WORST_SHARE * self.episodes)]).mean_return

    @property
    def standard_error(self) -> float:
        if self.episodes < 2:
            return 0.0
        unit = float(np.abs(self.returns).max()) or 1.0  # raw squares may overflow
        return unit * float(np.std(np.divide(self.returns, unit), ddof=1)) / math.sqrt(self.episodes)

    @property
    def ci95(self) -> tuple[float, float] | None:
        """Student's interval for the mean."""
        if self.episodes < 2:
            return None
        mean, margin = float(np.mean(self.returns)), float(stdtrit(self.episodes - 1, 0.975) * self.standard_error)
        return mean - margin, mean + margin


def kpi_table(policy: Score, baseline: Score | None, random: Score | None) -> dict[str, dict[str, Any]]:
    players = {"policy": policy, "baseline": baseline, "random": random}
    keys = keys_in(totals for each in players.values() if each for totals in each.totals)
    return {key: {name: each and each.kpi(key) for name, each in players.items()} for key in keys}


def score(
    handle: EnvHandle,
    task: Task,
    policy: Policy,
    seed: int,
    episodes: range,
    allowance: Allowance,
    *,
    real: bool = True,
    gamma: float = 1.0,
    starting: float = 0.7,
    with_info: bool = False,
) -> Score:
    """Each episode is seeded by `seed` and its own number, so all policies meet the same ones.

    Episodes start only in the `starting` share of the allowance: dropping those that it cuts would favour short ones.
    """
    (sim, seed_env), actor = handle.evaluation(task, real=real), actor_for(policy, task)
    seed_actor, numbers, samples = seeder(actor.rng), iter(episodes), policy.stochastic

    def seed_next_episode() -> None:
        of_env, of_actor = episode_seeds(seed, next(numbers))
        seed_env(of_env)
        if samples:
            seed_actor(of_actor)

    def advance(steps: int) -> bool:
        return play_steps.compile()(sim, actor, id(seed_next_episode), gamma, sums, counts, trail, steps)

    sums, counts = np.zeros((len(episodes), 3)), np.zeros(3, np.int64)
    trail = np.zeros((_NOTED_STEPS if real and len(sim.observation) == 2 else 0, 4))
    totals, host = list[Totals](), handle.evaluation_host
    reads_info = sim is host.sim and (with_info or handle.env_spec.limits)
    with host.stepping_through(summing_into(totals, host)) if reads_info else nullcontext():
        steps = in_chunks(sim.clock, advance, allowance.share(starting))
        is_under_way = sim.clock[STATUS] == RUNNING or not counts[FINISHED]
        sums = sums[: counts[FINISHED] + is_under_way]
        steps += in_chunks(sim.clock, advance, allowance)
    returns, discounted, _ = sums[: counts[FINISHED]].T
    to_come = _returns_to_come(trail[: counts[NOTED]], returns)
    return Score(returns.tolist(), int(counts[CAPPED]), steps, discounted.tolist(), to_come, totals[: len(returns)])


def _returns_to_come(trail: DoubleTable, returns: Doubles) -> list[list[float]]:
    trail = trail[trail[:, 3] < len(returns)]
    trail[:, 2] = returns[trail[:, 3].astype(int)] - trail[:, 2]
    return trail[:: 1 + len(trail) // _TRAIL_ROWS, :3].tolist()


def actor_for(policy: Policy, task: Task) -> Actor:
    """With buffers of its own."""
    for role in ("observations", "actions"):
        trained, given = getattr(policy.interface, role), getattr(task.interface, role)
        if trained is not given and trained.form() != given.form():
            raise InputError(f"The policy was trained on {role} {trained}, but those of {task.name} are {given}.")
    adapter, masked = deepcopy(policy.actor.adapter), task.interface.masked or policy.interface.masked
    adapter = adapter._replace(decoder=adapter.decoder._replace(masked=masked))
    return policy.actor._replace(adapter=adapter, rng=np.random.default_rng(0))
