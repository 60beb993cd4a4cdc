"""Random transition tables."""

import math

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike
lazy from scipy.special import entr, softmax

from advisor.suite.dynamics import Dynamics
from advisor.suite.tables import CHANCE, NEXT, REWARD, from_table


def garnet(
    states: int = 50, actions: int = 4, branching: int = 3, reward_noise: float = 0, layout: int = 0
) -> Dynamics:
    """Each action leads to `branching` random states, and pays a mean reward drawn once."""
    rng = np.random.default_rng(layout)
    table = np.zeros((states, actions, branching, 4))
    table[..., CHANCE] = rng.dirichlet(np.ones(branching), (states, actions))
    table[..., NEXT] = rng.random((states, actions, states)).argsort()[..., :branching]
    table[..., REWARD] = rng.normal(size=(states, actions, 1))
    return from_table(table, np.arange(states), spaces.Discrete(states), states, reward_noise)


def random_mdp(
    entropy: float = 1.5, controllability: float = 0.25, states: int = 100, actions: int = 4, layout: int = 0
) -> Dynamics:
    """With exactly this entropy and controllability in every state. Arriving in a state pays its reward.

    An action leads with probability q to successors of its own, and otherwise to ones that all actions share. Then it
    tells q·log2(actions) bits of the next state, and the spread within each set makes up the entropy.
    """
    own = 1.0 if entropy == 0 else controllability * entropy / (max(1 - controllability, 1e-9) * math.log2(actions))
    within = entropy - _bits([own, 1 - own]) if 0 <= own <= 1 else -1
    width = int(2**within) + 2
    if within < 0 or (entropy == 0 and controllability != 1) or (actions + 1) * width > states:
        raise ValueError(
            f"entropy={entropy} with controllability={controllability} is beyond this generator at {states} states "
            f"and {actions} actions. Controllability is at most log2(actions) / (log2(actions) + entropy)."
        )
    rng, slopes = np.random.default_rng(layout), np.arange(width)
    sharpness = np.geomspace(60, 1e-4, 5000)
    spread = softmax(-np.interp(within, _bits(softmax(-np.outer(sharpness, slopes), axis=1)), sharpness) * slopes)
    sets = rng.random((states, states)).argsort()[:, : (actions + 1) * width].reshape(states, actions + 1, width)
    table = np.zeros((states, actions, 2 * width, 4))
    table[..., CHANCE] = np.concatenate([own * spread, (1 - own) * spread])
    table[..., :width, NEXT], table[..., width:, NEXT] = sets[:, 1:], sets[:, :1]
    table[..., REWARD] = rng.normal(size=states)[table[..., NEXT].astype(int)]
    return from_table(table, np.arange(states), spaces.Discrete(states), states)


def _bits(probabilities: ArrayLike) -> np.ndarray:
    return entr(probabilities).sum(axis=-1) / math.log(2)
