"""Batch methods: batch.py scale | acting | efficiency | variants.

scale: time and memory from 100,000 to a million logged transitions, and whether a budget is kept.
acting: one action from 10,000 stored points in 4 dimensions.
efficiency: the best batch or model-based design against the best incremental one, after 10,000 steps on each task.
variants: boosted against trees, and the automaton against the same grid without evolution.
"""

import resource
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import advisor
from advisor import Design
from advisor.envs.spec import find
from advisor.evaluation.scoring import score
from advisor.study.tasks import VARIANTS, task_name
from advisor.tasks.handle import EnvHandle
from advisor.tasks.survey import survey
from advisor.training.trial import Trial
from metafeatures import Allowance

FITS = {"iterations": 10}
SCALED = [
    ("value-iteration", "tiles", {}),
    ("lspi", "tiles", {"iterations": 2}),
    ("lspi", "fourier", {"iterations": 4}),
    *[("fitted-q", name, FITS) for name in ("knn", "locally-weighted", "trees", "boosted", "fuzzy-automaton", "mlp")],
    ("grow-support", "trees", {"iterations": 2}),
]
QUICK = {"refits": 1, "iterations": 30, "gamma": 0.97}
BATCH = [
    ("value-iteration", "table", {}),
    ("value-iteration", "tiles", {"resolution": 6}),
    ("dyna-q", "tiles", {"planning_steps": 30, "alpha": 0.1, "resolution": 6}),
    ("lspi", "linear", {"gamma": 0.9}),
    (
        "fitted-q",
        "tiles",
        QUICK | {"tilings": 16, "resolution": 5, "n_steps": 5, "refits": 3, "iterations": 10, "gamma": 0.99},
    ),
    ("fitted-q", "mlp", QUICK | {"n_steps": 3, "refits": 3, "iterations": 12}),
    ("fitted-q", "trees", QUICK),
]
INCREMENTAL = [
    ("q-learning", "table", {"alpha": 0.5, "epsilon": 0.1}),
    ("sarsa", "tiles", {"alpha": 0.3, "lambda": 0.9, "tilings": 16, "resolution": 6}),
    (
        "q-learning",
        "tiles",
        {"alpha": 0.3, "epsilon": 0.15, "gamma": 0.95, "tilings": 32, "resolution": 3, "coupling": 3},
    ),
    ("q-learning", "linear", {"alpha": 0.05, "lambda": 0.4, "epsilon": 0.2, "gamma": 0.9}),
    ("sarsa", "fourier", {"alpha": 0.1, "gamma": 0.97, "epsilon": 0.1}),
    ("actor-critic", "tiles", {"actor_alpha": 0.1, "gamma": 0.97, "tilings": 16, "resolution": 4}),
    ("actor-critic", "linear", {"alpha": 0.05, "actor_alpha": 0.02, "gamma": 0.95}),
]
VARIANT_PAIRS = {
    "boosted against trees": [("fitted-q", "boosted", QUICK), ("fitted-q", "trees", QUICK)],
    "automaton against plain grid": [("fitted-q", "fuzzy-automaton", QUICK | {"rounds": n}) for n in (3, 0)],
}


def drifting_log(rows):
    """Four inputs, three actions, and a goal."""
    rng = np.random.default_rng(0)
    here, actions = rng.uniform(-1, 1, (rows, 4)), rng.integers(3, size=rows)
    ahead = (here + 0.1 * (actions[:, None] - 1) * [1, -1, 0.5, 0] + 0.02 * rng.normal(size=here.shape)).clip(-1, 1)
    columns = {f"{name}_{i}": table[:, i] for name, table in (("obs", here), ("next_obs", ahead)) for i in range(4)}
    return pd.DataFrame(columns | {"action": actions, "reward": -np.abs(ahead[:, 1]), "terminated": ahead[:, 0] > 0.95})


def fit_alone(design, rows, budget=None):
    """Seconds, and the growth of the peak of memory in MB."""
    advisor.train(Design(*design), transitions=drifting_log(500))
    before, log = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, drifting_log(rows)
    started, design = time.perf_counter(), Design(*design).with_params({"iterations": 10**3} if budget else {})
    try:
        advisor.train(design, transitions=log, budget=budget)
    except advisor.InputError as error:
        print(f"  ({error})")
    return time.perf_counter() - started, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1000


def scale():
    for design in SCALED:
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            small, large, cut = (
                pool.submit(fit_alone, design, *more).result() for more in ([10**5], [10**6], [10**6, 3])
            )
        print(
            f"{design[0]} + {design[1]}: {large[0]:.1f} s, {large[0] / small[0]:.1f} ×; "
            f"{large[1]:.0f} MB, {large[1] / small[1]:.1f} ×; a 3 s budget took {cut[0]:.2f} s",
            flush=True,
        )


def acting():
    states = np.random.default_rng(1).uniform(-1, 1, (2000, 4))
    for name in ("knn", "locally-weighted", "trees", "boosted", "fuzzy-automaton"):
        predict = advisor.train(Design("fitted-q", name), transitions=drifting_log(10_000)).predict
        seconds = min(timeit.repeat(lambda predict=predict: list(map(predict, states)), number=1, repeat=5))
        print(f"{name}: {seconds / len(states) * 1e6:.1f} µs")


def returns_on(source, designs, steps, seeds):
    """For each design that the task supports, its mean return on each seed. A diverged run gets random play's."""
    handle = EnvHandle(source)
    task, found = survey(handle, 0, thorough=False), {}
    for number, design in enumerate(Design(*design) for design in designs):
        for seed in range(seeds if not design.objection(task.profile, steps) else 0):
            trial = Trial(design, seed, steps)
            trial.train(handle, task, Allowance(steps))
            episodes = 1, range(100), Allowance(15_000)
            played = None if trial.diverged else score(handle, task, trial.policy(task), *episodes, real=False)
            found.setdefault(number, []).append(played.mean_return if played else task.random_return)
    return found, task.random_return


def on_each_family(designs, steps, seeds):
    """The first task of each."""
    sources = [find(f"advisor/{family}-v0", variants[0]) for family, variants in VARIANTS.items()]
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        futures = {
            task_name(source).split()[0][8:-3]: pool.submit(returns_on, source, designs, steps, seeds)
            for source in sources
        }
        return {name: future.result() for name, future in futures.items()}


def report(title, contests):
    """A gap within 2% of the larger gain over random play is a tie."""
    sides = {"wins": [], "ties": [], "loses": []}
    for name, (first, second, random) in contests.items():
        gap = (first - second) / max(abs(max(first, second) - random), 1e-9)
        sides["wins" if gap > 0.02 else "loses" if gap < -0.02 else "ties"].append(name)
    print(title, *(f"\n  {side} on {len(names)}: {', '.join(names)}" for side, names in sides.items()), flush=True)


def efficiency():
    """Each side's best is chosen on one seed and scored on the other, both ways round."""
    contests = {}
    for name, (found, random) in on_each_family(BATCH + INCREMENTAL, 10_000, 2).items():
        sides = [
            np.array([runs for number, runs in found.items() if (number < len(BATCH)) == batch])
            for batch in (True, False)
        ]
        contests[name] = *(side[side.argmax(axis=0), [1, 0]].mean() for side in sides), random
    report("Batch and model-based against incremental:", contests)


def variants():
    for title, designs in VARIANT_PAIRS.items():
        results = on_each_family(designs, 4096, 3).items()
        report(
            title,
            {name: (*map(np.mean, found.values()), random) for name, (found, random) in results if len(found) == 2},
        )


if __name__ == "__main__":
    threadpool_limits(1)
    {"scale": scale, "acting": acting, "efficiency": efficiency, "variants": variants}[sys.argv[1]]()
