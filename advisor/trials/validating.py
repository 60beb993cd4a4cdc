"""A look at a policy during training, in its greedy form and, where that may do better, as it acts while learning."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advisor.adapters.scaling import reward_gain
from advisor.learners import LEARNERS
from advisor.trials.acting import act, play
from advisor.trials.goals import Goal
from advisor.trials.policy import Policy
from advisor.trials.scoring import Score, actor_for
from advisor.trials.task import Bench, Task
from metafeatures import Allowance


def better_form(
    bench: Bench, task: Task, policy: Policy, goal: Goal, seed: int, episodes: int, allowance: Allowance, online: float
) -> tuple[Policy, Score, int]:
    """The form, its score under the goal, and the steps taken. `online` is the mean return of recent training.

    The later episodes go to the stochastic form only if training earned more than the first ones did.
    """
    sim, greedy = bench.start(task, seed), actor_for(policy, task, seed)
    played = Score.of(play(sim, greedy, (episodes + 1) // 2, allowance, goal.gamma, starting=0.35))
    if played.mean_return is None or allowance.steps_left < played.steps / played.episodes or episodes == 1:
        return policy, goal.measured(played), played.steps
    if not (any(policy.randomness) and online > played.mean_return + played.standard_error):
        played += Score.of(play(sim, greedy, episodes // 2, allowance, goal.gamma, starting=0.55))
        return policy, goal.measured(played), played.steps
    other = policy.in_form(stochastic=True)
    sampled = Score.of(
        play(bench.start(task, seed), actor_for(other, task, seed), episodes // 2, allowance, goal.gamma)
    )
    gain, steps = goal.measured(sampled) - goal.measured(played), played.steps + sampled.steps
    if (gain.mean_return or 0) > 2 * gain.standard_error:
        return other, goal.measured(sampled), steps
    return policy, goal.measured(played), steps


def value_error(policy: Policy, task: Task) -> float | None:
    example = task.counterexample
    if not (example and LEARNERS[policy.design.learner].outputs_values):
        return None
    return math.sqrt(np.mean((action_values(policy, example.observations).max(axis=1) - example.values) ** 2))


def action_values(policy: Policy, observations: NDArray[Any]) -> NDArray[np.float64]:
    """A row of the model's outputs for each observation, in the task's own rewards."""
    actor, rows = policy.actor, []
    for observation in observations:
        act.compile()(
            actor, np.array(observation, float, ndmin=1), np.ones(actor.adapter.decoder.levels.sum(), bool), True
        )
        rows.append(actor.outputs.astype(float))
    return np.array(rows) / reward_gain(actor.adapter.rewards)
