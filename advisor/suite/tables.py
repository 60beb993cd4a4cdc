"""Tasks given by a transition table. They share two kernels, and their optimum is exact."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from advisor.envs.simulator import RUNNING, TERMINATED, Sim
from advisor.kernels import helper, kernel
from advisor.suite.dynamics import Dynamics

CHANCE, NEXT, REWARD, ENDS = range(4)  # the last axis of a table of states × actions × outcomes
_STARTS, _OUTCOMES, _REWARD_NOISE, _ROWS = range(4)  # config; a state's row is what it shows, then its table

Outcome = tuple[float, Any, float]  # probability, next state (None to terminate), reward


def from_table(
    table: NDArray[Any], views: NDArray[Any], space: spaces.Space[Any], starts: int, reward_noise: float = 0
) -> Dynamics:
    """Episodes begin in one of the first `starts` states. `views` holds what each state shows.

    An action without outcomes is illegal there.
    """
    states, actions, outcomes, _ = table.shape
    views = views.reshape(states, -1)
    config = np.concatenate([[starts, outcomes, reward_noise], np.hstack([views, table.reshape(states, -1)]).ravel()])
    markov = len(np.unique(views, axis=0)) == states
    optimum = partial(optimal_return, table, starts) if markov else None
    listed = partial(_listed, table, views[:, 0]) if markov and isinstance(space, spaces.Discrete) else None
    masked = not table[..., CHANCE].any(axis=2).all()
    kernels = (_masked_reset, _masked_step) if masked else (_reset, _step)
    return Dynamics(
        *kernels,
        space,
        spaces.Discrete(actions),
        1,
        config,
        optimum=optimum,
        markov=markov,
        masked=masked,
        table=listed,
    )


def from_rule(
    starts: Sequence[Any],
    actions: int,
    rule: Callable[[Any, int], Iterable[Outcome]],
    space: spaces.Space[Any] | None = None,
    view: Callable[[Any], Any] = lambda state: state,
    reward_noise: float = 0,
) -> Dynamics:
    """Tabulate the states that `rule(state, action)` reaches. Without a space, a state shows its index."""
    states, index = list(starts), {state: i for i, state in enumerate(starts)}
    rows: list[list[tuple[float, int, float, bool]]] = []
    for state in states:
        for action in range(actions):
            rows.append([])
            for probability, following, reward in rule(state, action):
                if probability > 0:
                    if following is not None and following not in index:
                        index[following] = len(states)
                        states.append(following)
                    rows[-1].append((probability, index.get(following, index[state]), reward, following is None))
    table = np.zeros((len(rows), max(map(len, rows)), 4))
    for i, row in enumerate(rows):
        table[i, : len(row)] = np.reshape(row, (-1, 4))
    views = np.arange(len(states)) if space is None else np.array([view(state) for state in states], float)
    shown = space or spaces.Discrete(len(states))
    return from_table(table.reshape(len(states), actions, -1, 4), views, shown, len(starts), reward_noise)


def _listed(table: NDArray[Any], views: NDArray[Any]) -> dict[int, Any]:
    def outcomes(row: NDArray[Any]) -> list[tuple[float, int, float, bool]]:
        return [
            (probability, int(views[int(there)]), reward, bool(ends))
            for probability, there, reward, ends in row.tolist()
            if probability
        ]

    return {int(view): dict(enumerate(map(outcomes, rows))) for view, rows in zip(views, table, strict=True)}


def optimal_return(table: NDArray[Any], starts: int, limit: int) -> float:
    """By backward induction, so for a policy that knows the time left."""
    values, following, legal = np.zeros(len(table)), table[..., NEXT].astype(int), table[..., CHANCE].any(axis=2)
    for _ in range(limit):
        returns = table[..., REWARD] + (1 - table[..., ENDS]) * values[following]
        values = (table[..., CHANCE] * returns).sum(axis=2).max(axis=1, where=legal, initial=-np.inf)
    return float(values[:starts].mean())


@helper
def _row(sim: Sim) -> int:
    width = len(sim.observation) + 4 * len(sim.mask) * int(sim.config[_OUTCOMES])
    return _ROWS + int(sim.state[0]) * width


@helper
def _enter(sim: Sim, state: float) -> None:
    sim.state[0] = state
    row = _row(sim)
    for i in range(len(sim.observation)):
        sim.observation[i] = sim.config[row + i]


@kernel
def _reset(sim: Sim) -> None:
    _enter(sim, np.floor(sim.rng.random() * sim.config[_STARTS]))


@kernel
def _step(sim: Sim) -> tuple[float, int]:
    config, outcomes = sim.config, int(sim.config[_OUTCOMES])
    at = _row(sim) + len(sim.observation) + 4 * outcomes * int(sim.action[0])
    draw = sim.rng.random()
    for _ in range(outcomes - 1):
        draw -= config[at + CHANCE]
        if draw < 0:
            break
        at += 4
    _enter(sim, config[at + NEXT])
    noise = config[_REWARD_NOISE] * sim.rng.standard_normal() if config[_REWARD_NOISE] else 0.0
    return config[at + REWARD] + noise, TERMINATED if config[at + ENDS] else RUNNING


@helper
def _show_mask(sim: Sim) -> None:
    first = _row(sim) + len(sim.observation)
    for action in range(len(sim.mask)):
        sim.mask[action] = sim.config[first + 4 * int(sim.config[_OUTCOMES]) * action + CHANCE] > 0


@kernel
def _masked_reset(sim: Sim) -> None:
    _reset(sim)
    _show_mask(sim)


@kernel
def _masked_step(sim: Sim) -> tuple[float, int]:
    """An illegal action counts as the first, which must always be legal."""
    sim.action[0] *= sim.mask[int(sim.action[0])]
    outcome = _step(sim)
    _show_mask(sim)
    return outcome
