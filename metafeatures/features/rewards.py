"""Rewards, and how actions bear on them."""

import numpy as np
lazy from scipy.special import fdtrc

from metafeatures.branching import ROLLOUT_STEPS, mean_squares
from metafeatures.samples import Samples, UnmeasurableError

_ROUNDING = 1e-6  # of the largest reward


def reward_sparsity(samples: Samples) -> float:
    """Share of steps that pay the commonest reward"""
    return float(np.unique(samples.walk.rewards, return_counts=True)[1].max() / len(samples.walk.rewards))


def reward_variance(samples: Samples) -> float:
    """Share of the reward's variance that remains given the state and action"""
    unit = samples.reward_deviation or np.inf
    return min(
        float(np.mean([((fan.rewards - fan.rewards[0, 0]) / unit).var(axis=1, ddof=1).mean() for fan in samples.fans])),
        1,
    )


def risk(samples: Samples) -> float:
    """Chance that a random action pays half a deviation less than its state's mean"""
    margin = samples.reward_deviation / 2 or np.inf
    return float(np.mean([(fan.rewards < fan.rewards.mean() - margin).mean() for fan in samples.fans]))


def reward_delay(samples: Samples) -> float:
    """Median steps until an action first changes a reward"""
    changed = np.vstack([np.ptp(rewards, axis=0) > _ROUNDING for rewards in samples.rollouts])
    if not changed.any():
        raise UnmeasurableError(f"no action changed a reward within {ROLLOUT_STEPS} steps")
    return float(np.median(changed[changed.any(axis=1)].argmax(axis=1)))


def return_effect(samples: Samples) -> float:
    """The first action's share in the variance of the next 20 random steps' return"""
    returns = [rewards.sum(axis=2) for rewards in samples.rollouts]
    total = sum(each.var() for each in returns)
    due = sum(
        (between - residual) * (len(each) - 1) / each.size
        for each in returns
        for between, residual in [mean_squares(each)]
    )
    return float(np.clip(due / total, 0, 1)) if total > _ROUNDING**2 else 0.0


def lookahead_signal(samples: Samples) -> float:
    """Share of states where random rollouts tell actions apart; low means a long effective horizon"""
    told = []
    for returns in (rewards.sum(axis=2) for rewards in samples.rollouts):
        (actions, rollouts), (between, residual) = returns.shape, mean_squares(returns)
        ratio = between / max(float(residual), _ROUNDING**2)
        told.append(actions > 1 and fdtrc(actions - 1, (actions - 1) * (rollouts - 1), ratio) < 0.05)
    return float(np.mean(told))
