"""Long runs on other people's environments: `python -m advisor.study.outside_runs` makes what the shipped records lack.

It goes seed by seed, and through the packages in turn, so that the records are balanced wherever it stops.
"""

import argparse
from itertools import batched
from pathlib import Path

import pandas as pd

from advisor.designs.design import Design
from advisor.envs.spec import EnvSpec
from advisor.execution.workers import Workers, start_workers
from advisor.study.designs import candidates, fitting_designs
from advisor.study.filling import Filling
from advisor.study.mechanisms import mechanism_tasks
from advisor.study.outside_tasks import outside_tasks
from advisor.study.runs import Run, late_return, seconds_for
from advisor.study.tasks import task_name
from advisor.tuning.knowledge import design_row
from knowledge_base import SHIPPED, Records

SEEDS, SECONDS = 2, 15.0
LEADERS, LEADER_SECONDS = 4, 60.0
_BATCH = 8  # tasks that are open at once


def run_timed(workers: Workers, folder: Path, seed: int, env_specs: list[EnvSpec], usual_seconds: float) -> None:
    """A seed beyond the usual ones is for the leaders' longer runs."""
    title = f"seed {seed}, from {task_name(env_specs[0])}"
    filling = Filling(workers, env_specs, folder, lambda share: print(f"{title}: {share:.0%}", flush=True))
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
    parser.add_argument("--mechanisms", action="store_true", help="run on the suite's tasks of special mechanisms")
    options = parser.parse_args()
    env_specs = mechanism_tasks() if options.mechanisms else [task.env_spec for task in outside_tasks()]
    for seed in range(1 if options.mechanisms else SEEDS + 1):
        for batch in batched(env_specs, _BATCH, strict=False):
            with start_workers(options.workers) as workers:
                run_timed(workers, options.out, seed, list(batch), options.seconds)


if __name__ == "__main__":
    main()
