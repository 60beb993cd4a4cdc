"""The user's present rule, scored on the same episodes as a policy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from advisor import watchdog
from advisor.envs.rules import probability_count, rule_caller
from advisor.envs.simulator import RUNNING, reset_once, step_once
from advisor.evaluation.scoring import Score, score
from advisor.evaluation.seeds import episode_seeds
from advisor.policies.policy import Policy
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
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


def try_rule(handle: EnvHandle, task: Task, allowance: Allowance) -> int:
    """So that a faulty rule is reported before the work. Return the steps taken."""
    return _player(handle, task, 1.0)(0, 0, allowance).steps


def compare(
    handle: EnvHandle, task: Task, policy: Policy, seed: int, episodes: range, allowance: Allowance, *, gamma: float
) -> Comparison:
    ours, theirs, spent, starting = [], [], 0, allowance.share(0.8)
    play_rule = _player(handle, task, gamma)
    for episode in episodes:
        if starting.exhausted:
            break
        one = score(handle, task, policy, seed, range(episode, episode + 1), allowance, gamma=gamma)
        other = play_rule(seed, episode, allowance)
        starting.steps_left, spent = starting.steps_left - one.steps - other.steps, spent + one.steps + other.steps
        if one.episodes and other.episodes:
            ours.append(one)
            theirs.append(other)
    return Comparison(replace(sum(ours, Score([])), steps=spent), sum(theirs, Score([])))


def _player(handle: EnvHandle, task: Task, gamma: float) -> Callable[[int, int, Allowance], Score]:
    (sim, seed_env), spaces = handle.evaluation(task, real=True), (task.interface.observations, task.interface.actions)
    probabilities, step = np.zeros(probability_count(spaces[1])), step_once.compile()
    rule = handle.env_spec.baseline_rule()
    consult = rule_caller(rule, "baseline", spaces, sim.observation, sim.action, probabilities)

    def play_episode(seed: int, episode: int, allowance: Allowance) -> Score:
        of_env, of_rule = episode_seeds(seed, episode)
        seed_env(of_env)
        reset_once.compile()(sim)
        rng, total, discounted, steps, status = np.random.default_rng(of_rule), 0.0, 0.0, 0, RUNNING
        while status == RUNNING:
            if allowance.exhausted:
                return Score([], steps=steps)
            if consult():
                sim.action[0] = rng.choice(len(probabilities), p=probabilities / probabilities.sum())
            reward, status = step(sim)
            total, discounted, steps = total + reward, discounted + gamma**steps * reward, steps + 1
            allowance.spend(1)
            watchdog.beat()
        return Score([total], steps=steps, discounted=[discounted])

    return play_episode
