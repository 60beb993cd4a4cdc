"""The tuner itself: tuning.py stages | pair | budgets [SECONDS]... | coverage | inventory | workers | memory.

stages: the whole search against itself without one stage. pair: the same for sarsa on tiles.
budgets: the score as the budget grows.
coverage: how often the reported interval holds the exact value. inventory: cost beside the best (s, S) rule.
workers: steps by two against one. memory: the coordinator's over 5,000 trials.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import psutil
from exact import has_exact_value, table_value

import advisor
from advisor.api import searching
from advisor.envs.spec import find
from advisor.execution.workers import Workers
from advisor.suite.families import FAMILIES
from advisor.tasks.handle import EnvHandle
from advisor.tasks.survey import survey
from advisor.tuning.advice import LocalAdviser
from advisor.tuning.request import Request
from advisor.tuning.rules import Rules
from advisor.tuning.state import State
from knowledge_base import SHIPPED, Records

SAMPLE = [  # hard ones: on easy tasks every variant reaches the top
    ("Arm", {"links": 7, "noise": 0.1}),
    ("Pendulum", {"hidden": [2]}),
    ("Reservoirs", {"dams": 8}),
    ("Crossing", {}),
    ("MountainCar", {"observation_noise": 0.02}),
    ("Garnet", {"states": 300, "branching": 2, "reward_noise": 1}),
    ("KeyMaze", {"size": 6, "slip": 0.02, "hidden": [2]}),
    ("Acrobot", {"hidden": [4, 5]}),
    ("DeepSea", {"depth": 14}),
    ("Lander", {"discrete": False, "wind": 0.01, "action_noise": 0.15}),
]
QUICK = ["PuddleWorld", "MountainCar", "CartPole", "Acrobot", "Pendulum", "Steering", "Pricing", "QueueAdmission"]
WITHOUT = {
    "nothing": Rules(),
    "the race": Rules(candidates=2),
    "the search": Rules(fewest_search_trials=10**9),
    "fresh seeds": Rules(finalists=1),
    "the selection": Rules(selection_share=0.0, compared_policies=1),
}


def tuned(env, rules=WITHOUT["nothing"], announce=lambda *_: None, **arguments):
    """With one worker, in this process."""
    with Workers(0) as workers, patch.object(searching, "State", partial(State, rules=rules)):
        return searching.tune(workers, Request(env=env, **arguments), announce=announce)


def gain(family, options, seed, seconds, without="nothing", pair=(None, None)):
    """The ranking has no record of the family's group."""
    adviser, name = LocalAdviser(Records.read(SHIPPED).without(FAMILIES[family].group)), f"advisor/{family}"
    random = np.mean(survey(EnvHandle(find(name, options)), 0, thorough=False).random_returns)
    with patch.object(searching, "local_adviser", lambda _: adviser):
        result = tuned(
            name, WITHOUT[without], env_kwargs=options, budget=seconds, seed=seed, learner=pair[0], approximator=pair[1]
        )
    return advisor.evaluate(result.policy, name, env_kwargs=options, episodes=300, seed=10**6).mean_return - random


def compare(columns, sample, seeds=1):
    """Scores are shares of each task's best gain over random play."""
    sample = [(*task, seed) for task in sample for seed in range(seeds)]
    with ProcessPoolExecutor() as pool:
        futures = [[pool.submit(gain, *task, *arguments) for task in sample] for arguments in columns.values()]
        gains = np.array([[future.result() for future in row] for row in futures])
    print(*(family for family, *_ in sample), "\nbest gains:", *gains.max(axis=0).round(3))
    for name, scores in zip(columns, gains / gains.max(axis=0), strict=True):
        error = np.std(scores - gains[0] / gains.max(axis=0), ddof=1) / len(scores) ** 0.5
        print(f"{name}: mean {scores.mean():.3f} (± {error:.3f} beside the first);", *scores.round(3))


def by_stage(seconds=14):
    compare({f"without {name}": (float(seconds), name) for name in WITHOUT}, SAMPLE)


def one_pair(seconds=4):
    columns = {f"without {name}": (float(seconds), name, ("sarsa", "tiles")) for name in WITHOUT if name != "the race"}
    compare(columns, [(family, {}) for family in QUICK], seeds=3)


def by_budget(*seconds):
    tasks = 2 if max(map(float, seconds)) > 120 else len(SAMPLE)
    compare({f"{each} s": (float(each),) for each in sorted(seconds, key=float, reverse=True)}, SAMPLE[:tasks])


def covers(name, seed):
    result = tuned(name, steps=40_000, seed=seed, approximator="table")
    if not has_exact_value(result.policy) or not result.ci95:
        return None
    env = gym.make(name)
    return result.ci95[0] - 1e-9 <= table_value(env, result.policy, env.spec.max_episode_steps) <= result.ci95[1] + 1e-9


def coverage(runs=70):
    with ProcessPoolExecutor() as pool:
        for name in ("FrozenLake-v1", "Taxi-v4", "advisor/Garnet-v0"):
            found = [each for each in pool.map(covers, [name] * int(runs), range(int(runs))) if each is not None]
            print(f"{name}: {sum(found)} of {len(found)}", flush=True)


def inventory():
    env, rules = gym.make("advisor/Inventory-v0"), [(s, S) for S in range(1, 21) for s in range(S)]
    outcomes = env.unwrapped.dynamics

    def exact(rule):
        sim, values = outcomes.sim(0, 1), np.zeros(21)
        rows = np.asarray(outcomes.config)[3:].reshape(21, -1)
        table = rows[:, 1:].reshape(21, len(sim.mask), -1, 4)[np.arange(21), [rule(int(stock)) for stock in rows[:, 0]]]
        for _ in range(100):
            values = (table[..., 0] * (table[..., 2] + values[table[..., 1].astype(int)])).sum(axis=1)
        return values[0]

    best = max(rules, key=lambda rule: exact(lambda stock: (rule[1] - stock) * (stock <= rule[0])))
    least = exact(lambda stock: (best[1] - stock) * (stock <= best[0]))
    result = advisor.autotune(
        env.spec.id, baseline=lambda seen: (best[1] - seen[0]) * (seen[0] <= best[0]), track=False
    )
    ours = (
        exact(lambda stock: result.policy.predict([stock])[0]) if has_exact_value(result.policy) else result.mean_return
    )
    print(f"(s, S) = {best} costs {-least:.1f}; {result.design.pair} costs {ours / least - 1:.2%} more")
    print("paired difference:", result.baseline.difference)


def workers():
    for env in ("advisor/Lander", "LunarLander-v3"):
        one, two = (
            advisor.autotune(env, budget=15, workers=n, learner="ppo", params={"n_epochs": 4, "batch_size": 128})
            for n in (1, 2)
        )
        print(f"{env}: {two.env_steps / one.env_steps:.2f} × the steps")


def memory(trials=5000):
    """Short trials of the online objective, whose search has a set number of them."""
    rules, shares = Rules(online_trials=int(trials)), [0.2, 0.4, 0.6]

    def announce(_stage, share):
        if shares and share > shares[0]:
            print(f"{shares.pop(0):.0%} of the budget: {psutil.Process().memory_info().rss / 1e6:.0f} MB", flush=True)

    fixed = {"learner": "sarsa", "approximator": "tiles", "objective": "online", "online_steps": 3000}
    result = tuned("MountainCar", rules, announce, steps=6000 * int(trials), **fixed)
    print(f"{len(result.records):,} trials: {psutil.Process().memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    measures = {
        "stages": by_stage,
        "pair": one_pair,
        "budgets": by_budget,
        "coverage": coverage,
        "inventory": inventory,
    }
    (measures | {"workers": workers, "memory": memory})[sys.argv[1]](*sys.argv[2:])
