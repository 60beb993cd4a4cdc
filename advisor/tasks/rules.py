"""A user's own policy: a function of the observation, or a table of chances."""

from collections.abc import Callable
from typing import Any

import numpy as np

from advisor.errors import InputError
from advisor.kernels import Doubles, DoubleTable
from advisor.tasks.actions import action_levels, action_reader, impossible_actions, to_canonical
from advisor.tasks.blame import users_code
from advisor.tasks.observations import MalformedError, conformed, observation_writer
from advisor.tasks.spaces import Space

_MOST_REMEMBERED = 10_000


def chance_count(actions: Space) -> int:
    """Chances are known only where the action is one choice."""
    levels = action_levels(actions)
    return int(levels[0]) if len(levels) == 1 else 0


def chance_table(rule: Any, name: str, observations: Space, actions: Space) -> DoubleTable:
    """One row, or one for each discrete state."""
    count = chance_count(actions)
    if not count:
        raise InputError(f"The {name} can be given as chances only where the action is one discrete choice.")
    try:
        table = np.array(rule, float, ndmin=2)
    except TypeError, ValueError, OverflowError:
        raise InputError(f"The {name} must be a Policy, a function or a table of chances, not {rule!r:.80}.") from None
    states = int(np.ptp([observations.low[0], observations.high[0]])) + 1 if _is_index(observations) else 1
    if table.shape not in ((1, count), (states, count)):
        each = f", or a row of them for each of the {states} states" * (states > 1)
        raise InputError(f"The {name} needs {count} chances{each}, but its shape is {np.shape(rule)}.")
    _require_chances(table, name)
    return table


def rule_caller(
    rule: Callable[[Any], Any], name: str, spaces: tuple[Space, Space], seen: Doubles, action: Doubles, chances: Doubles
) -> Callable[[], bool]:
    """A function that shows `seen` to the rule, and writes its canonical action and the chances, if it has any.

    It returns whether the rule gave only chances.
    """
    observations, actions = spaces
    read, answer = action_reader(observations, seen), np.zeros(actions.size)
    write, convert = observation_writer(actions, answer), to_canonical(actions)
    possible: set[bytes] = set()  # checking costs more than most rules do

    def call() -> bool:
        with users_code("when it was asked to act", f"The {name}"):
            given = rule(read())
        try:
            if len(chances) > 1 and _length(given) == len(chances):
                chances[:] = conformed(given, chances.shape, "the answer")
                _require_chances(chances, name)
                return True
            write(given)
            if answer.tobytes() not in possible:
                if impossible_actions(actions, answer).any():
                    raise MalformedError(f"the actions are {actions}")
                possible.update([answer.tobytes()] * (len(possible) < _MOST_REMEMBERED))
            action[:] = convert(answer)
        except MalformedError as error:
            raise InputError(f"The {name} returned {given!r:.80}, but {error}.") from None
        if len(chances):
            chances[:] = np.arange(len(chances)) == action[0]
        return False

    return call


def _length(answer: Any) -> int:
    return answer.size if isinstance(answer, np.ndarray) else len(answer) if isinstance(answer, list | tuple) else 1


def _is_index(space: Space) -> bool:
    return space.size == 1 and bool(space.categorical[0])


def _require_chances(table: DoubleTable, name: str) -> None:
    if not ((table >= 0).all() and (np.abs(table.sum(axis=-1) - 1) < 1e-4).all()):
        raise InputError(f"The {name}'s chances must be at least 0, and sum to 1 in each state.")
