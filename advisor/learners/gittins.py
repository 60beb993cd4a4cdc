"""Exploration in a bandit by Gittins indices, which plan on the information state: each arm's Beta posterior."""

from functools import cache

import numpy as np

from advisor.kernels import Bools, Doubles, DoubleTable, Floats, Indices, Rng, kernel
from advisor.learners.directed import REWARDS, TRIES, Record

PULLS = 100  # tabulated. Beyond, the index's lead over the mean shrinks in proportion
LONGEST_SIGHT = 0.99  # the table's cost grows with the square of 1 / (1 − γ)
_OFFERS = 256
_LEAST, _MOST, _TABLE = range(3)  # settings: the range of the rewards, then the table


@cache
def index_table(gamma: float) -> DoubleTable:
    """By pulls and successes, under a uniform prior."""
    depth = PULLS + round(10 / (1 - gamma))
    table = np.zeros((PULLS + 1, PULLS + 2))
    calibrate(gamma, np.linspace(0, 1, _OFFERS), np.zeros((depth + 1, _OFFERS)), np.zeros(_OFFERS), table)
    return table


def bandit_settings(gamma: float) -> Doubles:
    return np.append([0, 0], index_table(min(gamma, LONGEST_SIGHT)))


@kernel
def calibrate(gamma: float, offers: Doubles, values: DoubleTable, lead: Doubles, table: DoubleTable) -> None:
    """Backward induction for all retirement offers at once. The index is the offer that ties with pulling on."""
    for pulls in range(len(values) - 1, -1, -1):
        sight = gamma if pulls < len(values) - 1 else 0.0
        for successes in range(pulls + 1):
            mean = (successes + 1) / (pulls + 2)
            lost, won = values[successes], values[min(successes + 1, len(values) - 1)]
            for k in range(len(offers)):
                lead[k] = (1 - sight) * mean + sight * (mean * won[k] + (1 - mean) * lost[k]) - offers[k]
                lost[k] = offers[k] + max(lead[k], 0.0)
            if pulls <= PULLS:
                k = 1
                while k < len(offers) - 1 and lead[k] > 0:
                    k += 1
                table[pulls, successes] = offers[k] + offers[1] * lead[k] / (lead[k - 1] - lead[k])


@kernel
def note_reward(record: Record, cells: Indices, reward: float, terminated: bool) -> None:
    row, settings = record.rows[record.cells[0] + record.taken[0]], record.settings
    row[TRIES] += 1
    row[REWARDS] += reward
    settings[_LEAST], settings[_MOST] = min(settings[_LEAST], reward), max(settings[_MOST], reward)


@kernel
def indices(record: Record, cells: Indices, preferences: Floats, allowed: Bools, rng: Rng) -> None:
    """A reward counts as part of a success, by its place in the range seen."""
    least, width = record.settings[_LEAST], record.settings[_MOST] - record.settings[_LEAST]
    for arm in range(len(allowed)):
        pulls, earned = record.rows[cells[0] + arm, TRIES], record.rows[cells[0] + arm, REWARDS]
        successes, known = max(earned - pulls * least, 0.0) / width if width else 0.0, min(pulls, PULLS)
        scaled = min(successes * known / max(pulls, 1), known)
        row, part = record.settings[_TABLE + int(known) * (PULLS + 2) + int(scaled) :], scaled % 1
        lead = row[0] + part * (row[1] - row[0]) - (scaled + 1) / (known + 2)
        preferences[arm] = (successes + 1) / (pulls + 2) + lead * (known + 2) / (pulls + 2)
