"""A given policy inside a kernel: a saved Policy, a table of probabilities, or a user's function."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from advisor.envs.rules import probability_count, probability_table, rule_caller
from advisor.envs.simulator import Sim
from advisor.errors import InputError
from advisor.evaluation.scoring import actor_for
from advisor.kernels import Bools, Doubles, DoubleTable, Rng, call_python, helper
from advisor.kernels.vectormath import copy
from advisor.learners.choosing import draw
from advisor.policies.acting import Actor, act
from advisor.policies.policy import Policy
from advisor.tasks.task import Task


class GivenPolicy(NamedTuple):
    acts: bool
    actor: Actor  # any, unless it acts
    callback: int  # the id of a Python function, or 0
    table: DoubleTable
    first_state: float
    action: Doubles
    probabilities: Doubles  # empty unless the action is one choice


def build_given_policy(
    rule: Any, name: str, task: Task, sim: Sim, spare: Actor
) -> tuple[GivenPolicy, Callable[[], bool] | None]:
    """The given knows only the id of the function beside it, which must be kept alive."""
    observations, actions = task.interface.observations, task.interface.actions
    action, probabilities, callback = np.zeros(actions.size), np.zeros(probability_count(actions)), None
    actor, table = spare, np.zeros((0, 0))
    if isinstance(rule, Policy):
        if rule.stochastic and name == "behaviour":
            raise InputError("Give a stochastic behaviour as probabilities, or as a function that returns them.")
        actor = deepcopy(actor_for(rule, task))
    elif callable(rule):
        callback = rule_caller(rule, name, (observations, actions), sim.observation, action, probabilities)
    else:
        uniform = isinstance(rule, str) and rule == "random"
        table = probability_table(
            np.ones(len(probabilities)) / len(probabilities) if uniform else rule, name, observations, actions
        )
    identity = id(callback) if callback else 0
    return GivenPolicy(
        actor is not spare, actor, identity, table, float(observations.low[0]), action, probabilities
    ), callback


@helper
def consult(given: GivenPolicy, observation: Doubles, mask: Bools, first: bool) -> None:
    """Set its probabilities, over the legal actions, or else its action."""
    probabilities, total = given.probabilities, 0.0
    if given.acts:
        act(given.actor, observation, mask, first)
        copy(given.actor.adapter.decoder.action, given.action)
        for i in range(len(probabilities)):
            probabilities[i] = i == given.action[0]
    elif given.callback:
        call_python(given.callback)
    else:
        copy(given.table[int(observation[0] - given.first_state) if len(given.table) > 1 else 0], probabilities)
    for i in range(len(probabilities)):
        total += probabilities[i] * mask[i]
    for i in range(len(probabilities)):
        probabilities[i] = probabilities[i] * mask[i] / total if total else probabilities[i]


@helper
def settle(given: GivenPolicy, mask: Bools, rng: Rng) -> None:
    if len(given.probabilities):
        given.action[0] = draw(given.probabilities, mask, rng)
