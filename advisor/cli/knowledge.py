"""The commands that fill a knowledge base and draw conclusions from it."""

import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Option

from advisor.cli import options
from advisor.cli.options import print_json, request_from
from advisor.watchdog import DEFAULT_TIMEOUT
lazy from advisor.execution.workers import start_workers
lazy from advisor.reporting.terminal import progress_bar, show_fields
lazy from advisor.study.analysis.evidence import Evidence
lazy from advisor.study.analysis.page import write_study
lazy from advisor.study.benchmark import Extent, run_benchmark
lazy from advisor.study.designs import candidates
lazy from advisor.study.experiments import RECORDS
lazy from advisor.study.tasks import suite_tasks
lazy from advisor.tuning.folders import claimed
lazy from advisor.tuning.knowledge import read_knowledge, with_shipped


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
    reset_options: options.ResetOptions = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    step_timeout: options.StepTimeout = DEFAULT_TIMEOUT,
    as_json: options.Json = False,
) -> None:
    """Run every design on tasks, and write knowledge-base records."""

    request = request_from(locals(), env=None)
    env_specs, began = [replace(request, env=name).env_spec for name in env or ()] or suite_tasks(), 0.0
    with claimed(out), start_workers(request.workers, scheduler) as pool, progress_bar() as announce:

        def show_time_left(share: float) -> None:
            nonlocal began
            if not share:
                began = time.monotonic()
            else:
                announce(f"{timedelta(seconds=round((time.monotonic() - began) * (1 - share) / share))} left", share)

        announce("probing", 0)
        extent = Extent(seeds, effort, long_tasks, leader_seeds)
        records = run_benchmark(pool, env_specs, candidates(), out, extent, show_time_left)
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
