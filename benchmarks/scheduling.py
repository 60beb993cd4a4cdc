"""What each of the scheduler's rules is worth on recorded curves: python -m benchmarks.scheduling [TASKS].

Nothing is trained. Each task is ranked without the records of its group, and a score runs from random play (0) to the
best recorded design (1). A searched design has no record, so `tuning.py stages` measures Optuna's search.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np

from advisor.tuning.advice import LocalAdviser
from advisor.tuning.rules import Rules
from tests.simulation import RecordedTask, Simulation, recorded

ALL = Rules(fewest_search_trials=10**9)
WITHOUT = {
    "nothing": ALL,
    "the race": replace(ALL, candidates=2),
    "the limit on designs of one pair": replace(ALL, designs_of_one_pair=12),
    "halving": replace(ALL, survivors=12),
    "the favourite's promotion": replace(ALL, promotes_favourite=False),
    "the ranking's order within the noise": replace(ALL, prior_weight=0.0),
    "confirmation": replace(ALL, finalists=1),
    "the selection": replace(ALL, selection_share=0.0, compared_policies=1),
}
SECONDS, SEEDS, STEP_SECONDS = (10.0, 120.0), 3, 3e-5


def of_group(group, names):
    adviser = LocalAdviser(recorded()[0].without(group))
    worlds = [RecordedTask(name, step_seconds=STEP_SECONDS, adviser=adviser) for name in names]
    return [
        [
            np.mean([Simulation(world, seconds=seconds, seed=seed, rules=rules).run() for seed in range(SEEDS)])
            for seconds, rules in product(SECONDS, WITHOUT.values())
        ]
        for world in worlds
    ]


def main(count=100):
    groups = recorded()[0].tasks.sample(int(count), random_state=0).groupby("group")["task"].agg(list)
    with ProcessPoolExecutor() as pool:
        scores = np.concatenate(list(pool.map(of_group, groups.index, groups))).reshape(-1, len(SECONDS), len(WITHOUT))
    for seconds, table in zip(SECONDS, scores.swapaxes(0, 1), strict=True):
        print(f"{seconds:.0f} s: {table[:, 0].mean():.3f} with every rule")
        for name, change in list(zip(WITHOUT, (table - table[:, :1]).T, strict=True))[1:]:
            print(f"  without {name}: {change.mean():+.3f} ± {change.std(ddof=1) / len(change) ** 0.5:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
