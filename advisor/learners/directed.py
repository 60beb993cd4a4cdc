"""Exploration that remembers what it has tried. Each strategy turns values into preferences, and notes each outcome.

Records are kept for the weights of a gridded approximator, so a pair of state and action has one for each tiling.
"""

import math
from typing import NamedTuple

import numpy as np

from advisor.kernels import Bools, Doubles, DoubleTable, Floats, Indices, Rng, caller, helper, kernel
from advisor.kernels.vectormath import clip, copy

TRIES, REWARDS = 0, 1  # columns of the records
_SUCCESSOR, _SAME, _SHARED, _AHEAD = range(1, 5)
ATTRIBUTE_COLUMNS = 5
_ENTROPY_WEIGHT, _CONTROL_WEIGHT, _PLANNED, _MADE = range(4)  # settings of attribute-guided exploration
_MEMORY = 200  # outcomes over which an attribute is averaged


class Record(NamedTuple):
    rows: DoubleTable
    settings: Doubles
    cells: Indices  # of the last decision
    taken: Indices  # its action, and how many there are


@caller
def call_prefer(record: Record, cells: Indices, preferences: Floats, allowed: Bools, rng: Rng) -> None:
    """The preferences arrive holding the values."""


@caller
def call_note(record: Record, cells: Indices, reward: float, terminated: bool) -> None:
    """The last decision paid this reward, and led to these cells."""


@helper
def _tries(record: Record, cells: Indices, action: int) -> float:
    total = 0.0
    for cell in cells:
        total += record.rows[cell + action, TRIES]
    return total / len(cells)


@kernel
def note_try(record: Record, cells: Indices, reward: float, terminated: bool) -> None:
    for cell in record.cells:
        record.rows[cell + record.taken[0], TRIES] += 1


@kernel
def upper_bounds(record: Record, cells: Indices, preferences: Floats, allowed: Bools, rng: Rng) -> None:
    visits = 1.0
    for action in range(len(allowed)):
        visits += _tries(record, cells, action)
    for action in range(len(allowed)):
        tries = _tries(record, cells, action)
        bonus = record.settings[0] * math.sqrt(math.log(visits) / tries) if tries else np.inf
        preferences[action] += bonus


@kernel
def posterior_draws(record: Record, cells: Indices, preferences: Floats, allowed: Bools, rng: Rng) -> None:
    for action in range(len(allowed)):
        preferences[action] += record.settings[0] * rng.standard_normal() / math.sqrt(1 + _tries(record, cells, action))


@kernel
def given_preferences(record: Record, cells: Indices, preferences: Floats, allowed: Bools, rng: Rng) -> None:
    copy(record.settings, preferences)


@helper
def controllability(record: Record, cell: int) -> float:
    """1 − H(s'|s,a) / H(s'|s) in entropies of order 2, from how often two successors were the same."""
    same, shared, actions = 0.0, 0.0, record.taken[1]
    for action in range(actions):
        row = record.rows[cell + action]
        same += (row[_SAME] if row[TRIES] > 1 else 1.0) / actions
        shared += row[_SHARED] / actions
    overall = (same + (actions - 1) * shared) / actions
    return clip(1 - math.log(same) / math.log(overall), 0.0, 1.0) if same > 0 and overall < 0.999 else 0.0


@kernel
def note_attributes(record: Record, cells: Indices, reward: float, terminated: bool) -> None:
    here, action, actions = record.cells[0], record.taken[0], record.taken[1]
    row, successor = record.rows[here + action], -1.0 if terminated else float(cells[0])
    others = matches = 0
    for other in range(actions):
        if other != action and record.rows[here + other, TRIES]:
            others += 1
            matches += record.rows[here + other, _SUCCESSOR] == successor
    if row[TRIES]:
        row[_SAME] += ((row[_SUCCESSOR] == successor) - row[_SAME]) / min(row[TRIES], _MEMORY)
    row[TRIES] += 1
    share = 1 / min(row[TRIES], _MEMORY)
    row[_SHARED] += share * (matches / others - row[_SHARED]) if others else 0.0
    row[_AHEAD] += share * ((0.0 if terminated else controllability(record, cells[0])) - row[_AHEAD])
    row[_SUCCESSOR] = successor
    record.settings[_MADE] += 1


@kernel
def with_attributes(record: Record, cells: Indices, preferences: Floats, allowed: Bools, rng: Rng) -> None:
    """Entropy enters as 1 − 2^−H. An action that is not yet known counts as high in both attributes."""
    settings, least, most = record.settings, np.inf, -np.inf
    for action in range(len(allowed)):
        if allowed[action]:
            least, most = min(least, preferences[action]), max(most, preferences[action])
    unit = (most - least) * max(0.0, 1 - settings[_MADE] / settings[_PLANNED])
    for action in range(len(allowed)):
        row = record.rows[cells[0] + action]
        entropy, ahead = (1 - row[_SAME], row[_AHEAD]) if row[TRIES] > 1 else (1.0, 1.0)
        preferences[action] += unit * (settings[_ENTROPY_WEIGHT] * entropy + settings[_CONTROL_WEIGHT] * ahead)
