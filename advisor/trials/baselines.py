"""The user's present rule, scored on the same episodes as a policy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from advisor import watchdog
from advisor.tasks.rules import chance_count, rule_caller
from advisor.tasks.simulator import RUNNING, reset_once, step_once
from advisor.trials.acting import play
from advisor.trials.policy import Policy
from advisor.trials.scoring import Score, actor_for
from advisor.trials.task import Bench, Task
from metafeatures import Allowance


@dataclass(frozen=True)
class Comparison:
    ours: Score
    rule: Score

    @property
    def difference(self) -> Score:
        """Ours minus the rule's, episode by episode."""
        return self.ours - self.rule

    @property
    def winner(self) -> str | None:
        """None if the episodes cannot tell."""
        low, high = self.difference.ci95 or (0, 0)
        return "policy" if low > 0 else "baseline" if high < 0 else None

    def to_data(self) -> dict[str, Any]:
        return {
            "mean_return": self.rule.mean_return,
            "ci95": self.rule.ci95,
            "difference": self.difference.mean_return,
            "difference_ci95": self.difference.ci95,
            "worst_5_percent": {"policy": self.ours.worst_returns, "baseline": self.rule.worst_returns},
            "winner": self.winner,
            "episodes": self.rule.episodes,
        }


def try_rule(bench: Bench, task: Task, steps: float, seconds: float) -> int:
    """So that a faulty rule is reported before the work. Return the steps taken."""
    return _player(bench, task, 1.0)(0, Allowance(steps, seconds)).steps


def compare(
    bench: Bench, task: Task, policy: Policy, seed: int, episodes: int, steps: float, seconds: float, gamma: float
) -> Comparison:
    """Each pair of episodes starts from its own seed."""
    ours, theirs, spent, allowance = Score([]), Score([]), 0, Allowance(steps, seconds)
    starting, actor, play_rule = allowance.share(0.8), actor_for(policy, task, seed), _player(bench, task, gamma)
    for own_seed in np.random.default_rng(seed).integers(2**31, size=episodes).tolist():
        if starting.exhausted:
            break
        one = Score.of(play(bench.start(task, own_seed, real=True), actor, 1, allowance, gamma))
        other = play_rule(own_seed, allowance)
        starting.steps_left, spent = starting.steps_left - one.steps - other.steps, spent + one.steps + other.steps
        if one.episodes and other.episodes:
            ours, theirs = ours + one, theirs + other
    return Comparison(Score(ours.returns, ours.capped, spent, ours.discounted), theirs)


def _player(bench: Bench, task: Task, gamma: float) -> Callable[[int, Allowance], Score]:
    sim, spaces = bench.host.sim, (task.interface.observations, task.interface.actions)
    chances, step = np.zeros(chance_count(spaces[1])), step_once.compile()
    consult = rule_caller(bench.source.baseline_rule(), "baseline", spaces, sim.observation, sim.action, chances)

    def play_episode(seed: int, allowance: Allowance) -> Score:
        reset_once.compile()(bench.start(task, seed, real=True))
        total, discounted, steps, status = 0.0, 0.0, 0, RUNNING
        while status == RUNNING:
            if allowance.exhausted:
                return Score([], steps=steps)
            if consult():
                sim.action[0] = sim.rng.choice(len(chances), p=chances / chances.sum())
            reward, status = step(sim)
            total, discounted, steps = total + reward, discounted + gamma**steps * reward, steps + 1
            allowance.spend(1)
            watchdog.beat()
        return Score([total], steps=steps, discounted=[discounted])

    return play_episode
