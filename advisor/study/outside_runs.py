"""Long runs on other people's environments: `python -m advisor.study.outside_runs` makes what the shipped records lack.

It goes seed by seed, and through the packages in turn, so that the records are balanced wherever it stops.
"""

import argparse
from pathlib import Path

import pandas as pd

from advisor.designs.design import Design
from advisor.execution.workers import Workers, start_workers
from advisor.study.designs import candidates, fitting_designs
from advisor.study.filling import Filling
from advisor.study.outside_tasks import outside_tasks
from advisor.study.runs import Run, late_return, seconds_for
from advisor.study.tasks import task_name
from advisor.tuning.knowledge import design_row
from knowledge_base import SHIPPED, Records

SEEDS, SECONDS = 2, 15.0
LEADERS, LEADER_SECONDS = 4, 60.0
_BATCH = 8  # tasks that are open at once


def run_outside(workers: Workers, folder: Path, seed: int, places: range, usual_seconds: float) -> None:
    """A seed beyond the usual ones is for the leaders' longer runs."""
    env_specs = [task.env_spec for place, task in enumerate(outside_tasks()) if place in places]
    filling = Filling(
        workers, env_specs, folder, lambda share: print(f"seed {seed}, {places}: {share:.0%}", flush=True)
    )
    filling.declare(pd.DataFrame(design_row(each.design, tuned_on=" ".join(each.tuned_on)) for each in candidates()))
    records, wanted = Records.read(folder), []
    for name in map(task_name, env_specs):
        task = filling.task(name)
        designs, seconds = fitting_designs(task.profile), usual_seconds
        if seed >= SEEDS:
            designs, seconds = _leaders(records, name, designs), LEADER_SECONDS
        for design in designs:
            effort = seconds / seconds_for(design, task)
            wanted.append((name, Run(design_row(design)["design"], design, seed, effort, is_timed=True)))
    filling.fill_in(wanted)


def _leaders(records: Records, task: str, designs: list[Design]) -> list[Design]:
    runs = records.runs[(records.runs["task"] == task) & (records.runs["seed"] < SEEDS) & ~records.runs["diverged"]]
    late = runs["returns"].map(late_return).groupby(runs["design"]).mean()
    return sorted(designs, key=lambda design: -late.get(design_row(design)["design"], -float("inf")))[:LEADERS]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--seconds", type=float, default=SECONDS, help="of a run. A longer one replaces it later")
    options = parser.parse_args()
    for seed in range(SEEDS + 1):
        for first in range(0, len(outside_tasks()), _BATCH):
            with start_workers(options.workers) as workers:
                run_outside(workers, options.out, seed, range(first, first + _BATCH), options.seconds)


if __name__ == "__main__":
    main()
