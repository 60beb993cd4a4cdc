"""A given policy inside a kernel: a saved Policy, a table of chances, or a user's function."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from advisor.errors import InputError
from advisor.kernels import Bools, Doubles, DoubleTable, Rng, call_python, helper
from advisor.kernels.vectormath import copy
from advisor.learners.choosing import draw
from advisor.tasks.rules import chance_count, chance_table, rule_caller
from advisor.tasks.simulator import Sim
from advisor.trials.acting import Actor, act
from advisor.trials.policy import Policy
from advisor.trials.scoring import actor_for
from advisor.trials.task import Task


class Guide(NamedTuple):
    acts: bool
    actor: Actor  # any, unless it acts
    callback: int  # the id of a Python function, or 0
    table: DoubleTable
    first_state: float
    action: Doubles
    chances: Doubles  # empty unless the action is one choice


def build_guide(rule: Any, name: str, task: Task, sim: Sim, spare: Actor) -> tuple[Guide, Callable[[], bool] | None]:
    """The guide knows only the id of the function beside it, which must be kept alive."""
    observations, actions = task.interface.observations, task.interface.actions
    action, chances, callback = np.zeros(actions.size), np.zeros(chance_count(actions)), None
    actor, table = spare, np.zeros((0, 0))
    if isinstance(rule, Policy):
        if rule.stochastic and name == "behaviour":
            raise InputError("Give a stochastic behaviour as chances, or as a function that returns them.")
        actor = deepcopy(actor_for(rule, task, 0))
    elif callable(rule):
        callback = rule_caller(rule, name, (observations, actions), sim.observation, action, chances)
    else:
        uniform = isinstance(rule, str) and rule == "random"
        table = chance_table(np.ones(len(chances)) / len(chances) if uniform else rule, name, observations, actions)
    identity = id(callback) if callback else 0
    return Guide(actor is not spare, actor, identity, table, float(observations.low[0]), action, chances), callback


@helper
def consult(guide: Guide, observation: Doubles, mask: Bools, first: bool) -> None:
    """Set its chances, over the legal actions, or else its action."""
    chances, total = guide.chances, 0.0
    if guide.acts:
        act(guide.actor, observation, mask, first)
        copy(guide.actor.adapter.decoder.action, guide.action)
        for i in range(len(chances)):
            chances[i] = i == guide.action[0]
    elif guide.callback:
        call_python(guide.callback)
    else:
        copy(guide.table[int(observation[0] - guide.first_state) if len(guide.table) > 1 else 0], chances)
    for i in range(len(chances)):
        total += chances[i] * mask[i]
    for i in range(len(chances)):
        chances[i] = chances[i] * mask[i] / total if total else chances[i]


@helper
def settle(guide: Guide, mask: Bools, rng: Rng) -> None:
    if len(guide.chances):
        guide.action[0] = draw(guide.chances, mask, rng)
