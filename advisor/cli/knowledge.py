"""The commands that fill a knowledge base and draw conclusions from it."""

import time
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Option

from advisor.cli import options
from advisor.cli.options import env_arguments, print_json
from advisor.watchdog import DEFAULT_TIMEOUT
lazy from advisor.reporting.terminal import progress_bar, show_fields
lazy from advisor.storage.folders import claimed
lazy from advisor.study.analysis.evidence import Evidence
lazy from advisor.study.analysis.page import write_study
lazy from advisor.study.benchmark import Extent, run_benchmark
lazy from advisor.study.designs import contenders
lazy from advisor.study.experiments import RECORDS
lazy from advisor.study.tasks import shipped_tasks
lazy from advisor.tasks.source import find
lazy from advisor.tuning.advice import read_knowledge, with_shipped
lazy from advisor.tuning.workers import hire


def benchmark(
    out: Annotated[
        Path, Option(help="Folder for the records. A stopped run goes on where it was.", show_default=False)
    ],
    env: options.Envs = None,
    seeds: Annotated[int, Option(min=1, help="Runs of each design on each task.")] = 1,
    effort: Annotated[float, Option(min=0.01, help="A factor on the CPU time of each run.")] = 1.0,
    long_tasks: Annotated[int, Option(min=0, help="On so many tasks, also run the leaders ten times longer.")] = 0,
    leader_seeds: Annotated[int, Option(min=0, help="Runs in all of the designs that lead on a task.")] = 0,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
    env_kwargs: options.EnvKwargs = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    step_timeout: options.StepTimeout = DEFAULT_TIMEOUT,
    as_json: options.Json = False,
) -> None:
    """Run every design on tasks, and write knowledge-base records."""

    sources = [find(name, env_arguments(env_kwargs), max_episode_steps, step_timeout) for name in env or ()]
    sources, done, began = sources or shipped_tasks(), 0.0, 0.0
    with claimed(out), hire(workers, scheduler) as pool, progress_bar(lambda: done) as announce:

        def show_time_left(share: float) -> None:
            nonlocal done, began
            done, began = share, began if share else time.monotonic()
            if share:
                announce(f"{timedelta(seconds=round((time.monotonic() - began) * (1 - share) / share))} left")

        announce("probing")
        extent = Extent(seeds, effort, long_tasks, leader_seeds)
        records = run_benchmark(pool, sources, contenders(), out, extent, show_time_left)
    counts = {name: len(table) for name, table in vars(records).items()}
    if as_json:
        print_json(counts | {"out": str(out)})
    else:
        show_fields(
            [("Records", ", ".join(f"{count:,} {name}" for name, count in counts.items())), ("Folder", out)], []
        )


def study(
    out: Annotated[Path, Option(help="Folder for study.md and its figures.", show_default=False)],
    knowledge: options.Knowledge = None,
    as_json: options.Json = False,
) -> None:
    """Write the empirical study's page and figures from the stored records."""

    page, *figures = write_study(Evidence(read_knowledge(RECORDS), with_shipped(knowledge)), out)
    if as_json:
        print_json({"page": str(page), "figures": list(map(str, figures))})
    else:
        show_fields([("Page", page), ("Figures", figures[0].parent)], [])
