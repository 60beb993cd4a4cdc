"""Transitions that were not collected here, as a learner stores them: from a log, or from an environment's table."""

from typing import Any

import numpy as np

from advisor.envs.host import layers
from advisor.errors import InputError
from advisor.kernels import Bools, Doubles, DoubleTable, FloatTable, Ints, kernel
from advisor.learners.experience import Transitions
from advisor.preprocessing.adapter import Adapter
from advisor.preprocessing.scaling import Coder, encode, encode_steadily, reward_gain
from advisor.tasks.handle import EnvHandle


def as_rows(
    adapter: Adapter, here: DoubleTable, choices: Ints, rewards: Doubles, ahead: DoubleTable, terminal: Bools
) -> Transitions:
    inputs, next_inputs = steady_rows(adapter, here), steady_rows(adapter, ahead)
    unmasked, scaled = np.zeros((len(here), 0), bool), (rewards * reward_gain(adapter.rewards)).astype(np.float32)
    decisions = choices.astype(np.float32)[:, np.newaxis]
    return Transitions(inputs, unmasked, decisions, scaled, next_inputs, unmasked, terminal, np.zeros(len(here), bool))


def steady_rows(adapter: Adapter, observations: DoubleTable) -> FloatTable:
    inputs = np.zeros((len(observations), len(adapter.inputs)), np.float32)
    _encode_all(adapter.observations, np.ascontiguousarray(observations), inputs)
    return inputs


def table_rows(handle: EnvHandle, adapter: Adapter) -> tuple[Transitions, Doubles]:
    """Every outcome in `P[state][action]`, with its probability."""
    table: Any = getattr(layers(handle.host.env)[-1], "P", None)
    states, actions = handle.host.observations, handle.host.actions
    form = "P[state][action] = [(probability, next state, reward, terminated), ...]"
    if table is None or not all(space.size == 1 and space.categorical[0] for space in (states, actions)):
        raise InputError(f"model=given needs Discrete states and actions, and a table {form} on the environment.")
    if adapter.repeat > 1 or adapter.past_actions.width:
        raise InputError("model=given cannot be combined with history or action_repeat.")
    try:
        outcomes = [(s, a, *outcome) for s, row in _items(table) for a, listed in _items(row) for outcome in listed]
        here, taken, probabilities, ahead, rewards, ends = np.array(outcomes, float).T
    except TypeError, ValueError:
        raise InputError(f"The environment's table does not have the form {form}.") from None
    for values, space in ((here, states), (ahead, states), (taken, actions)):
        if not ((values >= space.low[0]) & (values <= space.high[0])).all():
            raise InputError(f"The environment's table P names a {space.role} that is outside its space.")
    choices = (taken - actions.low[0]).astype(int)
    return as_rows(adapter, here[:, None], choices, rewards, ahead[:, None], ends != 0), probabilities


def _items(table: Any) -> Any:
    return table.items() if isinstance(table, dict) else enumerate(table)


@kernel
def _encode_all(coder: Coder, observations: DoubleTable, inputs: FloatTable) -> None:
    for row in range(len(inputs)):
        encode(coder, observations[row], inputs[row])
        encode_steadily(coder, observations[row], inputs[row])
