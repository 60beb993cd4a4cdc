"""A search against its rivals on other people's environments: outside.py LOG development|reported [NAME]...

Needs `knowledge_base/packages.txt`, and for sb3 Stable-Baselines3. Each run is added to LOG, and is not run again.

advisor: a search at its defaults, 30 s on two workers, whose ranking knows nothing of the task's package.
static: the same, with the ranking's likeness of tasks taken away.
hindsight: the design with the best record on the task itself, for 30 s on two workers.
ppo: our ppo at its defaults, with running scales, for 60 s on one core.
sb3: Stable-Baselines3's PPO at its defaults, for 60 CPU seconds.

Every policy is then scored on the same new episodes. A score runs from random play (0) to the best run (1).
"""

import argparse
import json
import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import pandas as pd

import advisor
from advisor.learners import LEARNERS
from advisor.study.designs import PLAIN_PPO
from advisor.study.outside_tasks import outside_tasks
from advisor.study.runs import late_return
from advisor.tuning.advice import LocalAdviser
from advisor.tuning.knowledge import with_shipped
from knowledge_base.likeness import INPUTS

TASKS = {task.env_spec.name: task for task in outside_tasks()}
# Changes are tried on the first list. The second was fixed beforehand, and is only for the published figures.
LISTS = {
    "development": [
        *("Walker2d-v5", "LunarLander-v3", "or-gymnasium/Newsvendor-v0", "minigrid/Unlock"),
        *("popgym/NoisyPositionOnlyPendulum", "gym-electric-motor/Finite-CC-PMSM-v0"),
    ],
    "reported": [
        *("Hopper-v5", "LunarLanderContinuous-v3", "gym-electric-motor/Cont-CC-PermExDc-v0"),
        *("or-gymnasium/InvManagement-v0", "or-gymnasium/Knapsack-v3", "minigrid/DoorKey-5x5", "minatar/breakout"),
        *("mo-gymnasium/four-room-v0", "popgym/RepeatPrevious", "gymnasium-robotics/PointMaze_UMaze-v3"),
        *("mobile-env/mobile-small-central-v0", "flappy-bird-gymnasium/FlappyBird-v0"),
    ],
}
SECONDS, CORES = 30, 2
SCORING_SECONDS, FEWEST_EPISODES, MOST_EPISODES, MOST_STEPS = 1.5, 12, 2000, 1000


def make(name):
    return TASKS[name].make()


def source(name):
    return lambda: make(name)  # a partial would hand `name` over as an argument of the environment


def played(env, predict):
    returns, started = [], time.process_time()
    while len(returns) < FEWEST_EPISODES or (
        len(returns) < MOST_EPISODES and time.process_time() - started < SCORING_SECONDS
    ):
        observation, state, total = env.reset(seed=10**6 + len(returns))[0], None, 0.0
        for _ in range(MOST_STEPS):
            action, state = predict(observation, state)
            observation, reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        returns.append(total)
    return {"return": np.mean(returns), "error": np.std(returns, ddof=1) / len(returns) ** 0.5}


def scored(name, policy):
    return played(make(name), policy.predict) | {"steps": policy.recipe.steps, "design": str(policy.design)}


def searched(name, seed, *, is_static=False):
    records = with_shipped(None).without(TASKS[name].package, TASKS[name].group)
    if is_static:
        records = replace(records, tasks=records.tasks.assign(**dict.fromkeys(INPUTS, 0.0)))
    with patch("advisor.api.searching.local_adviser", return_value=LocalAdviser(records)):
        result = advisor.autotune(source(name), budget=SECONDS, seed=seed, workers=CORES, track=False)
    trials = [
        [each["stage"], each["learner"], each["approximator"], each["steps"], each["score"]] for each in result.records
    ]
    return scored(name, result.policy) | {"seconds": result.seconds, "trials": trials}


def in_hindsight(name, seed):
    records = with_shipped(None)
    runs = records.runs[(records.runs["task"] == name) & ~records.runs["diverged"]]
    best = records.designs.set_index("design").loc[
        runs["returns"].map(late_return).groupby(runs["design"]).mean().idxmax()
    ]
    design = advisor.Design(best["learner"], best["approximator"], json.loads(best["params"]))
    workers = CORES if LEARNERS[design.learner].join else 1
    return scored(name, advisor.train(design, source(name), budget=SECONDS, seed=seed, workers=workers))


def own_ppo(name, seed):
    return scored(name, advisor.train(PLAIN_PPO, source(name), budget=CORES * SECONDS, seed=seed))


def sb3(name, seed):
    import stable_baselines3
    import torch

    def flat():
        return gym.wrappers.FlattenObservation(make(name))

    torch.set_num_threads(1)
    model, started = stable_baselines3.PPO("MlpPolicy", flat(), seed=seed, device="cpu"), time.process_time()
    model.learn(10**9, callback=lambda *_: time.process_time() - started < CORES * SECONDS)
    outcome = played(flat(), lambda seen, _: (model.predict(seen, deterministic=True)[0][()], None))
    return outcome | {"steps": model.num_timesteps}


ON_BOTH_CORES = {"advisor": searched, "static": partial(searched, is_static=True), "hindsight": in_hindsight}
ON_ONE_CORE = {"ppo": own_ppo, "sb3": sb3}


def summarise(runs):
    random = runs["env"].map(with_shipped(None).tasks.set_index("task")["random_return"])
    runs["score"] = ((runs["return"] - random) / (runs.groupby("env")["return"].transform("max") - random)).clip(
        -0.25, 1
    )
    scores = runs.pivot_table("score", "env", "side")
    print(runs.pivot_table("return", "env", "side").join(scores, rsuffix=" score").round(2).to_string())
    print(f"our worst seed: {runs[runs['side'] == 'advisor'].groupby('env')['score'].min().mean():.2f} on average")
    for side in scores.columns.drop("advisor"):
        gaps = (scores["advisor"] - scores[side]).dropna()
        print(
            f"against {side} on {len(gaps)}: {gaps.mean():+.2f} ± {gaps.sem():.2f}, "
            f"ahead by over 0.03 on {(gaps > 0.03).sum()}, and as far behind on {(gaps < -0.03).sum()}"
        )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("log", type=Path)
    parser.add_argument("list", choices=LISTS)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sides", default=",".join(ON_BOTH_CORES | ON_ONE_CORE))
    options = parser.parse_intermixed_args()
    names, sides = options.names or LISTS[options.list], options.sides.split(",")
    runs = list(map(json.loads, options.log.read_text().splitlines())) if options.log.exists() else []
    done = {(run["env"], run["seed"], run["side"]) for run in runs}
    cases = [(n, s, side) for s in range(options.seeds) for side in sides for n in names if (n, s, side) not in done]

    def record(case, outcome):
        runs.append(dict(zip(("env", "seed", "side"), case, strict=True)) | outcome)
        with options.log.open("a") as log:
            print(json.dumps(runs[-1]), file=log)

    for name, seed, side in (case for case in cases if case[2] in ON_BOTH_CORES):
        record((name, seed, side), ON_BOTH_CORES[side](name, seed))
    with ProcessPoolExecutor(CORES, max_tasks_per_child=1) as pool:
        futures = {pool.submit(ON_ONE_CORE[case[2]], *case[:2]): case for case in cases if case[2] in ON_ONE_CORE}
        for future in as_completed(futures):
            record(futures[future], future.result())
    summarise(pd.DataFrame(run for run in runs if run["env"] in names))


if __name__ == "__main__":
    os.environ["PYTHONWARNINGS"] = "ignore"
    warnings.simplefilter("ignore")
    main()
