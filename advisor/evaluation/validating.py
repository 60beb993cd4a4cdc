"""A look at a policy during training, in its greedy form and, where that may do better, as it acts while learning."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advisor.evaluation.goals import Goal
from advisor.evaluation.scoring import Score, score
from advisor.learners import LEARNERS
from advisor.policies.acting import outputs_at
from advisor.policies.policy import Policy
from advisor.preprocessing.scaling import reward_gain
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from metafeatures import Allowance


def better_form(
    handle: EnvHandle,
    task: Task,
    policy: Policy,
    goal: Goal,
    seed: int,
    episodes: int,
    allowance: Allowance,
    online: float,
    *,
    only_sampled: bool = False,
) -> tuple[Policy, Score, int]:
    """The form, its score under the goal, and the steps taken. `online` is the mean return of recent training.

    The later episodes go to the stochastic form only if training earned more than the first ones did.
    """
    play, half = (
        partial(score, handle, task, seed=seed, allowance=allowance, real=False, gamma=goal.gamma),
        math.ceil(episodes / 2),
    )
    if only_sampled:
        played = play(policy.in_form(stochastic=True), episodes=range(episodes))
        return policy.in_form(stochastic=True), goal.judged(played), played.steps
    played = play(policy, episodes=range(half), starting=0.35)
    if played.mean_return is None or allowance.steps_left < played.steps / played.episodes or episodes == 1:
        return policy, goal.judged(played), played.steps
    if not (any(policy.randomness) and online > played.mean_return + played.standard_error):
        played += play(policy, episodes=range(played.episodes, episodes), starting=0.55)
        return policy, goal.judged(played), played.steps
    other = policy.in_form(stochastic=True)
    sampled = play(other, episodes=range(episodes - half))
    gain, steps = goal.judged(sampled) - goal.judged(played), played.steps + sampled.steps
    if (gain.mean_return or 0) > (
        0 if is_no_better_than_random(task, goal.measured(played)) else 2 * gain.standard_error
    ):
        return other, goal.judged(sampled), steps
    return policy, goal.judged(played), steps


def is_no_better_than_random(task: Task, played: Score) -> bool:
    """As when a greedy policy repeats a move that changes nothing, perhaps so long that no episode ends."""
    random = task.random_objective
    return played.mean_return is None or (random is not None and played.mean_return <= random)


def value_error(policy: Policy, task: Task) -> float | None:
    example = task.counterexample
    if not (example and LEARNERS[policy.design.learner].outputs_values):
        return None
    return math.sqrt(np.mean((action_values(policy, example.observations).max(axis=1) - example.values) ** 2))


def action_values(policy: Policy, observations: NDArray[Any]) -> NDArray[np.float64]:
    """A row of the model's outputs for each observation, in the task's own rewards."""
    rows = [outputs_at(policy.actor, np.array(each, float, ndmin=1)).astype(float) for each in observations]
    return np.array(rows) / reward_gain(policy.actor.adapter.rewards)
