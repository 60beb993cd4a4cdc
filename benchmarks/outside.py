"""The product against two rivals on other people's environments: outside.py LOG development|reported [NAME]...

Needs the extra `mujoco`, PyTorch, and the PACKAGES of outside_envs.py. Each run is added to LOG, and is not run again.

advisor: `advisor recommend` at its defaults, 30 s on two workers.
own ppo: our ppo at its defaults, with running scales, for 60 s on one core.
sb3 ...: Stable-Baselines3's learners at their defaults, each for 60 CPU seconds.

Every policy is then scored on the same new episodes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import gymnasium as gym
import numpy as np
import outside_envs
import pandas as pd

import advisor
from advisor.study.designs import PLAIN_PPO

CPU_SECONDS = 60
SCORING_SECONDS, FEWEST_EPISODES, MOST_EPISODES = 4, 15, 2000


def source(name):
    return f"{outside_envs.__file__}:{name}"


def played(env, predict):
    returns, started = [], time.process_time()
    while len(returns) < FEWEST_EPISODES or (
        len(returns) < MOST_EPISODES and time.process_time() - started < SCORING_SECONDS
    ):
        observation, state, total, over = env.reset(seed=10**6 + len(returns))[0], None, 0.0, False
        while not over:
            action, state = predict(observation, state)
            observation, reward, terminated, truncated, _ = env.step(action)
            total, over = total + float(reward), terminated or truncated
        returns.append(total)
    return {"return": np.mean(returns), "episodes": len(returns)}


def scored(name, policy):
    return played(getattr(outside_envs, name)(), policy.predict) | {"steps": policy.recipe.steps}


def recommended(name, seed):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from advisor.cli import main; main()", "recommend", "--env", source(name)]
        result = json.loads(subprocess.check_output([*command, "--seed", str(seed), "--json"], cwd=folder))
        policy = advisor.load(Path(folder, result["policy"]))
    return scored(name, policy) | {"design": str(policy.design)}


def own_ppo(name, seed):
    return scored(name, advisor.train(PLAIN_PPO, source(name), budget=CPU_SECONDS, seed=seed))


def sb3(name, seed, algorithm):
    import stable_baselines3
    import torch

    def make():
        env = getattr(outside_envs, name)()
        is_flat = isinstance(env.observation_space, gym.spaces.Discrete) or len(env.observation_space.shape or ()) == 1
        return env if is_flat else gym.wrappers.FlattenObservation(env)

    def in_time(*_):
        elapsed = time.process_time() - started
        model._total_timesteps = max(1, int(model.num_timesteps * CPU_SECONDS / elapsed))  # schedules follow time
        return elapsed < CPU_SECONDS

    def predict(observation, _):
        return model.predict(observation, deterministic=True)[0][()], None

    torch.set_num_threads(1)
    model = getattr(stable_baselines3, algorithm)("MlpPolicy", make(), seed=seed, device="cpu")
    started = time.process_time()
    model.learn(10**9, callback=in_time)
    return played(make(), predict) | {"steps": model.num_timesteps}


def rivals(name):
    actions = getattr(outside_envs, name)().action_space
    algorithms = ["PPO", *{gym.spaces.Discrete: ["DQN"], gym.spaces.Box: ["SAC"]}.get(type(actions), [])]
    return {"own ppo": (own_ppo,), **{f"sb3 {each}": (sb3, each) for each in algorithms}}


def verdict(ours, theirs):
    """By two standard errors of the difference over seeds."""
    gap, noise = ours.mean() - theirs.mean(), 2 * np.nan_to_num(np.hypot(ours.sem(), theirs.sem()))
    word = "better" if gap > noise + 1e-9 else "worse" if gap < -noise - 1e-9 else "level"
    return f"{theirs.mean():.4g} ± {theirs.sem():.2g} ({word})"


def summarise(runs):
    for name, table in runs.groupby("env", sort=False):
        returns = {side: rows["return"] for side, rows in table.groupby("side")}
        ours, sb3_sides = returns.pop("advisor"), [side for side in returns if side.startswith("sb3")]
        shown = [
            side for side in ("own ppo", max(sb3_sides, key=lambda s: returns[s].mean(), default="")) if side in returns
        ]
        steps = table.groupby("side")["steps"].median()
        print(
            f"{name}: {ours.mean():.4g} ± {ours.sem():.2g}",
            *(f"{s} {verdict(ours, returns[s])}" for s in shown),
            f"{steps['advisor'] / steps['own ppo']:.0%} of own ppo's steps",
            sep=" | ",
        )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("log", type=Path)
    parser.add_argument("list", choices=["development", "reported"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--without-sb3", action="store_true")
    options = parser.parse_intermixed_args()
    names = options.names or [make.__name__ for make in getattr(outside_envs, options.list.upper())]
    runs = list(map(json.loads, options.log.read_text().splitlines())) if options.log.exists() else []
    done, cases = (
        {(run["env"], run["seed"], run["side"]) for run in runs},
        [(n, s) for s in range(options.seeds) for n in names],
    )

    def record(key, outcome):
        runs.append(dict(zip(("env", "seed", "side"), key, strict=True)) | outcome)
        with options.log.open("a") as log:
            print(json.dumps(runs[-1]), file=log)

    for name, seed in cases:
        if (name, seed, "advisor") not in done:
            record((name, seed, "advisor"), recommended(name, seed))
    with ProcessPoolExecutor(2, max_tasks_per_child=1) as pool:
        futures = {
            pool.submit(rival, name, seed, *more): (name, seed, side)
            for name, seed in cases
            for side, (rival, *more) in rivals(name).items()
            if (name, seed, side) not in done and not (options.without_sb3 and more)
        }
        for future in as_completed(futures):
            record(futures[future], future.result())
    summarise(pd.DataFrame(run for run in runs if run["env"] in names))


if __name__ == "__main__":
    os.environ["PYTHONWARNINGS"] = "ignore"
    warnings.simplefilter("ignore")
    main()
