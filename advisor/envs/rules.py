"""A user's own policy: a function of the observation, or a table of probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np

from advisor.envs.actions import action_levels, action_reader, impossible_actions, to_canonical
from advisor.envs.blame import users_code
from advisor.envs.observations import MalformedError, conformed, observation_writer
from advisor.envs.spaces import Space
from advisor.envs.spec import module_of
from advisor.errors import InputError, unknown
from advisor.kernels import Doubles, DoubleTable

_MOST_REMEMBERED = 10_000


def load_rule(given: Any, name: str) -> tuple[Callable[[Any], Any], Callable[[], Any]]:
    """What it calls to act, and what to begin an episode. A rule with state is an object, or a class, with `reset`."""
    with users_code("while it was being imported", f"The {name}"):
        module, attribute = (module_of(given), given.rpartition(":")[2]) if isinstance(given, str) else (None, "")
        rule = getattr(module, attribute, None) if module else given
        rule = rule() if isinstance(rule, type) else rule
    if module and rule is None:
        raise unknown(name, attribute, [key for key, value in vars(module).items() if is_rule(value)])
    act = rule if callable(rule) else getattr(rule, "act", None)
    if not callable(act):
        raise InputError(f"The {name} must be a function, or an object with `__call__` or `act`, not {rule!r:.80}.")
    return act, users_code("when it was reset", f"The {name}")(getattr(rule, "reset", lambda: None))


def is_rule(given: Any) -> bool:
    return callable(given) or callable(getattr(given, "act", None))


def probability_count(actions: Space) -> int:
    """Probabilities are known only where the action is one choice."""
    levels = action_levels(actions)
    return int(levels[0]) if len(levels) == 1 else 0


def probability_table(rule: Any, name: str, observations: Space, actions: Space) -> DoubleTable:
    """One row, or one for each discrete state."""
    count = probability_count(actions)
    if not count:
        raise InputError(f"The {name} can be given as probabilities only where the action is one discrete choice.")
    try:
        table = np.array(rule, float, ndmin=2)
    except TypeError, ValueError, OverflowError:
        raise InputError(
            f"The {name} must be a Policy, a function or a table of probabilities, not {rule!r:.80}."
        ) from None
    states = int(np.ptp([observations.low[0], observations.high[0]])) + 1 if _is_index(observations) else 1
    if table.shape not in ((1, count), (states, count)):
        each = f", or a row of them for each of the {states} states" if states > 1 else ""
        raise InputError(f"The {name} needs {count} probabilities{each}, but its shape is {np.shape(rule)}.")
    _require_probabilities(table, name)
    return table


def rule_caller(
    rule: Callable[[Any], Any],
    name: str,
    spaces: tuple[Space, Space],
    seen: Doubles,
    action: Doubles,
    probabilities: Doubles,
) -> Callable[[], bool]:
    """A function that shows `seen` to the rule, and writes its canonical action and the probabilities, if it has any.

    It returns whether the rule gave only probabilities.
    """
    observations, actions = spaces
    read, answer = action_reader(observations, seen), np.zeros(actions.size)
    write, convert = observation_writer(actions, answer), to_canonical(actions)
    possible: set[bytes] = set()  # checking costs more than most rules do

    def call() -> bool:
        with users_code("when it was asked to act", f"The {name}"):
            given = rule(read())
        try:
            if len(probabilities) > 1 and _length(given) == len(probabilities):
                probabilities[:] = conformed(given, probabilities.shape, "the answer")
                _require_probabilities(probabilities, name)
                return True
            write(given)
            if answer.tobytes() not in possible:
                if impossible_actions(actions, answer).any():
                    raise MalformedError(f"the actions are {actions}")
                if len(possible) < _MOST_REMEMBERED:
                    possible.add(answer.tobytes())
            action[:] = convert(answer)
        except MalformedError as error:
            raise InputError(f"The {name} returned {given!r:.80}, but {error}.") from None
        if len(probabilities):
            probabilities[:] = np.arange(len(probabilities)) == action[0]
        return False

    return call


def _length(answer: Any) -> int:
    return answer.size if isinstance(answer, np.ndarray) else len(answer) if isinstance(answer, list | tuple) else 1


def _is_index(space: Space) -> bool:
    return space.size == 1 and bool(space.categorical[0])


def _require_probabilities(table: DoubleTable, name: str) -> None:
    if not ((table >= 0).all() and (np.abs(table.sum(axis=-1) - 1) < 1e-4).all()):
        raise InputError(f"The {name}'s probabilities must be at least 0, and sum to 1 in each state.")
