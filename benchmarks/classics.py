"""`advisor.autotune` at its defaults on Gymnasium's classics: classics.py LOG [--hosted] [--seeds N] [NAME]...

Each run is added to LOG, and is not run again. A policy is scored exactly where it can be, and else on new episodes.
"""

import argparse
import json
import os
import resource
import statistics
import tempfile
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from exact import blackjack_value, has_exact_value, table_value
from scipy.stats import qmc

import advisor

# The budget in seconds, and the episodes of the score.
TASKS = {
    "MountainCar-v0": (30, 1500),
    "Acrobot-v1": (30, 600),
    "CartPole-v1": (30, 200),
    "Pendulum-v1": (30, 1024),
    "MountainCarContinuous-v0": (30, 100),
    "Taxi-v4": (30, 20_000),
    "FrozenLake8x8-v1": (30, 5000),
    "CliffWalking-v1": (30, 10),
    "Blackjack-v1": (30, 200_000),
    "LunarLander-v3": (120, 300),
}


def without_twin(name):
    return gym.Wrapper(gym.make(name).unwrapped)


def pendulum_value(policy):
    """Its returns vary so much with the start that an even spread of starts is far more exact than random ones."""
    env, total = gym.make("Pendulum-v1").unwrapped, 0.0
    for angle, speed in qmc.Sobol(2, seed=0).random(TASKS["Pendulum-v1"][1]) * 2 - 1:
        env.state, state = np.array([np.pi * angle, speed]), None
        observation = env._get_obs()
        for _ in range(200):
            action, state = policy.predict(observation, state)
            observation, reward, *_ = env.step(action)
            total += reward
    return total / TASKS["Pendulum-v1"][1]


def value_of(policy, name):
    env = gym.make(name)
    if name == "Pendulum-v1":
        return pendulum_value(policy)
    if has_exact_value(policy) and name.startswith("Blackjack"):
        return blackjack_value(policy) - blackjack_value(None)
    if has_exact_value(policy) and hasattr(env.unwrapped, "P"):
        return table_value(env, policy, env.spec.max_episode_steps or 1000)
    mean = advisor.evaluate(policy, name, episodes=TASKS[name][1], seed=10**6).mean_return
    return mean - (blackjack_value(None) if name.startswith("Blackjack") else 0)


def cpu_seconds(who):
    return sum(resource.getrusage(who)[:2])


def run(name, hosted, seed):
    env, limit = (partial(without_twin, name), gym.spec(name).max_episode_steps) if hosted else (name, None)
    own, workers = cpu_seconds(resource.RUSAGE_SELF), cpu_seconds(resource.RUSAGE_CHILDREN)
    result = advisor.autotune(env, budget=TASKS[name][0], seed=seed, max_episode_steps=limit, out=f"{name}-{seed}")
    own, workers = cpu_seconds(resource.RUSAGE_SELF) - own, cpu_seconds(resource.RUSAGE_CHILDREN) - workers
    spent = {"seconds": result.seconds, "coordinator": own / (own + workers), "trials": len(result.records)}
    return {"value": value_of(result.policy, name), "design": str(result.design), **spent}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("log", type=lambda text: Path(text).resolve())
    parser.add_argument("names", nargs="*", default=list(TASKS))
    parser.add_argument("--hosted", action="store_true")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_intermixed_args()
    options.log.touch()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in options.names:
            key = {"env": name, "hosted": options.hosted}
            runs = [
                done for done in map(json.loads, options.log.read_text().splitlines()) if key.items() <= done.items()
            ]
            for seed in range(len(runs), options.seeds):
                runs.append(key | {"seed": seed} | run(name, options.hosted, seed))
                with options.log.open("a") as log:
                    print(json.dumps(runs[-1]), file=log)
            values, seconds, shares = (
                [done[column] for done in runs] for column in ("value", "seconds", "coordinator")
            )
            print(
                f"{name}: {statistics.median(values):.4g} ({min(values):.4g} to {max(values):.4g}); "
                f"{min(seconds):.1f} to {max(seconds):.1f} s; coordinator {statistics.median(shares):.0%} of the CPU",
                flush=True,
            )


if __name__ == "__main__":
    main()
