"""The bias and variance of TD(λ) on a noisy chain: exactly, and as our own learner has them."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

from advisor.envs.spec import find
from advisor.prediction.estimation import estimate, settings
from advisor.tasks.handle import EnvHandle
from advisor.tasks.survey import survey

STATES, NOISE, EPISODES, ALPHA, RUNS = 8, 3.0, 12, 0.4, 2000
_VALUES = np.arange(STATES, 0, -1)


class NoisyChains(gym.Env[Any, Any]):
    """Each step moves on, and pays 1 with noise. Copies of the chain take turns, so one table holds many runs."""

    observation_space, action_space = gym.spaces.Discrete(RUNS * STATES), gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._copy: int = 0 if seed is not None else (self._copy + 1) % RUNS
        self._steps = 0
        return self._copy * STATES, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        self._steps += 1
        state = self._copy * STATES + self._steps % STATES
        return state, self.np_random.normal(1, NOISE), self._steps == STATES, False, {}


def exact_errors(decay: float) -> tuple[float, float]:
    """Squared bias and variance, averaged over the states. No state recurs, so an episode is one linear map."""
    ahead, same = np.arange(STATES) - np.arange(STATES)[:, None], np.eye(STATES)
    credit = ALPHA * np.triu(decay ** ahead.clip(0))
    step, means, covariance = same + credit @ (np.eye(STATES, k=1) - same), np.zeros(STATES), 0 * same
    for _ in range(EPISODES):
        means, covariance = step @ means + credit.sum(axis=1), step @ covariance @ step.T + NOISE**2 * credit @ credit.T
    return float(np.mean((means - _VALUES) ** 2)), float(covariance.trace() / STATES)


def errors_by_lambda() -> pd.DataFrame:
    handle, rows = EnvHandle(find(NoisyChains)), {}
    task = survey(handle, seed=0, steps=500, thorough=False)
    for decay in (0.0, 0.2, 0.4, 0.6, 0.8, 1.0):
        name, params = settings(task, "td", "table", {"lambda": decay, "alpha": ALPHA, "gamma": 1})
        values = estimate(handle, task, "td", name, params, ["random", None], math.inf, EPISODES * RUNS, seed=0)
        errors = values(np.arange(RUNS * STATES)).reshape(RUNS, STATES) - _VALUES
        variance = errors.var(axis=0, ddof=1).mean()
        rows[decay] = *exact_errors(decay), np.mean(errors.mean(axis=0) ** 2) - variance / RUNS, variance
    return pd.DataFrame.from_dict(rows, "index", columns=["bias", "variance", "measured_bias", "measured_variance"])
