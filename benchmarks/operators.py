"""Logs of simulated operators, for logs.py. A rule is a policy that was trained on the task for a few seconds."""

import gymnasium as gym
import numpy as np
import pandas as pd

import advisor
from advisor.study.outside_tasks import outside_tasks

OUTSIDE = {task.env_spec.name: task for task in outside_tasks()}
TASKS = [
    *("CartPole", "Pendulum", "Acrobot", "Inventory", "Pricing", "Thermostat", "Reservoirs", "DrugDosing"),
    *("LunarLander-v3", "Reacher-v5", "or-gymnasium/InvManagement-v0", "icu-sepsis/Sepsis/ICU-Sepsis-v2"),
]
# Each operator's chance of a random action, of which each episode draws one, and the rows of its log.
OPERATORS = {
    "expert": ([0.05], 5_000),
    "30% random": ([0.3], 40_000),
    "mediocre": ([0.4], 40_000),
    "mixed": ([0.1, 0.5, 1.0], 10_000),
    "nearly deterministic": ([0.01], 20_000),
}
_RULE = advisor.Design(
    "ppo", "mlp", {"scaling": "running", "reward_scaling": "running", "learning_rate": 1.5e-3, "n_steps": 512}
)


def make(task):
    return OUTSIDE[task].make() if task in OUTSIDE else gym.make(f"advisor/{task}-v0")


def rule_for(task, folder, *, is_poor=False):
    """Mediocre and nearly deterministic operators follow a poor rule, so that there is something to gain."""
    path = folder / f"{task.rpartition('/')[2]}{'-poor' if is_poor else ''}.npz"
    if not path.exists():
        env = (lambda: make(task)) if task in OUTSIDE else f"advisor/{task}"
        advisor.train(_RULE, env, steps=2_500 if is_poor else 100_000).in_form(stochastic=False).save(path)
    return advisor.load(path)


def log_of(task, operator, folder):
    path = folder / f"{task.rpartition('/')[2]} {operator}.parquet"
    if not path.exists():
        rule = rule_for(task, folder, is_poor=operator in ("mediocre", "nearly deterministic"))
        played(make(task), rule, *OPERATORS[operator]).to_parquet(path)
    return path


def played(env, rule, chances, size):
    rng, rows, episode = np.random.default_rng(0), [], 0
    env.action_space.seed(0)
    while len(rows) < size:
        (seen, _), chance, over, episode = env.reset(seed=episode), rng.choice(chances), False, episode + 1
        while not over:
            action = env.action_space.sample() if rng.random() < chance else rule.predict(seen)[0]
            here, (seen, reward, terminated, truncated, _) = np.array(seen), env.step(action)
            rows.append([episode, *np.ravel(here), *np.ravel(action), reward, terminated])
            over = terminated or truncated
    parts = {"obs": seen, "action": action}
    titles = [f"{name}_{i}" for name, value in parts.items() for i in range(np.size(value))]
    return pd.DataFrame(rows, columns=["episode", *titles, "reward", "terminated"]).astype(float)


def true_return(task, predict, steps=30_000):
    """Its mean and standard error."""
    env, returns, used = make(task), [], 0
    while used < steps or len(returns) < 30:
        seen, total, over = env.reset(seed=10**6 + len(returns))[0], 0.0, False
        while not over:
            action = np.reshape(predict(seen), env.action_space.shape).astype(env.action_space.dtype)[()]
            seen, reward, terminated, truncated, _ = env.step(action)
            total, over, used = total + float(reward), terminated or truncated, used + 1
        returns.append(total)
    return float(np.mean(returns)), float(np.std(returns, ddof=1) / np.sqrt(len(returns)))
