"""Run designs on tasks, and write the records."""

import hashlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from advisor.errors import InputError
from advisor.study.runs import Run, can_run, measure_task, run_all, seconds_for
from advisor.suite.families import FAMILIES
from advisor.tasks.own_code import code_digests
from advisor.tasks.source import Source
from advisor.trials.design import Design
from advisor.trials.task import Task
from advisor.tuning.workers import Workers
from knowledge_base import KnowledgeError, Records
from knowledge_base.records import add_shard

_JOB_SECONDS = 10.0  # and so the most that a stop loses of each worker's time


@dataclass(frozen=True)
class Job:
    source: Source
    task: Task
    runs: list[Run]

    @property
    def seconds(self) -> float:
        return sum(seconds_for(run.design, self.task, run.effort) for run in self.runs)


def benchmark(
    workers: Workers,
    sources: list[Source],
    designs: list[Design],
    folder: Path,
    seeds: int = 1,
    effort: float = 1.0,
    on_progress: Callable[[float], object] = str,
) -> Records:
    """Runs only what `folder` lacks, seed by seed, so that the records are balanced wherever it stops."""
    table, earlier = pd.DataFrame([design_row(design) for design in designs]), _earlier(folder)
    named, by_name = dict(zip(table["design"], designs, strict=True)), {task_name(source): source for source in sources}
    for source in {source.name: source for source in sources}.values():
        workers.open(source)
    measuring = [workers.submit(source, measure_task) for source in by_name.values()]
    tasks, rows = zip(*map(workers.result, measuring), strict=True)
    described = pd.DataFrame(rows, dtype=float).join(pd.DataFrame(map(_description, by_name.values())))
    records = _carried_over(earlier, table, described)
    records.write(folder)
    done = set(records.runs.loc[records.runs["effort"] >= effort, ["task", "design", "seed"]].itertuples(False, None))
    jobs = [
        job
        for seed in range(seeds)
        for (name, source), task in zip(by_name.items(), tasks, strict=True)
        for job in _jobs(
            source,
            task,
            [Run(key, design, seed, effort) for key, design in named.items() if (name, key, seed) not in done],
        )
    ]
    if jobs:
        workers.compile(jobs[0].source, list({run.name: run.design for job in jobs for run in job.runs}.values()))
    planned, finished = sum(job.seconds for job in jobs), 0.0
    on_progress(0.0)
    try:
        for job, runs in _results(workers, jobs):
            add_shard(folder, pd.DataFrame(runs).assign(task=task_name(job.source)))
            finished += job.seconds
            on_progress(finished / planned)
    finally:
        records = Records.read(folder)
        records.write(folder)
    return records


def task_name(source: Source) -> str:
    options = source.kwargs | ({"max_episode_steps": source.max_episode_steps} if source.max_episode_steps else {})
    return " ".join([source.name, *(f"{key}={value}" for key, value in options.items())])


def design_row(design: Design) -> dict[str, Any]:
    params = json.dumps(design.params, sort_keys=True)
    name = f"{design.learner}/{design.approximator}/{_digest(f'{params} {design.revision}')}"
    return {"design": name, **design.to_data(), "params": params, "revision": design.revision}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _description(source: Source) -> dict[str, str]:
    family, code = source.name.removeprefix("advisor/").removesuffix("-v0"), code_digests(source.target)
    group = FAMILIES[family].group if family in FAMILIES else family
    return {"task": task_name(source), "family": family, "group": group, "code": _digest(str(code)) if code else ""}


def _earlier(folder: Path) -> Records | None:
    try:
        return Records.read(folder) if (folder / "tasks.parquet").exists() else None
    except KnowledgeError as error:
        raise InputError(str(error)) from None


def _carried_over(earlier: Records | None, designs: pd.DataFrame, tasks: pd.DataFrame) -> Records:
    """Other tasks keep all their runs. These keep the runs of today's designs and revisions."""
    latest = Records.without_runs(designs, tasks)
    if earlier is None:
        return latest
    both = tasks.merge(earlier.tasks, on="task", suffixes=("", "_before"))
    if changed := list(both.loc[both["code"] != both["code_before"], "task"]):
        raise InputError(f"The code of {changed[0]} has changed since it was recorded here. Choose another folder.")
    runs = earlier.runs[earlier.runs["design"].isin(designs["design"]) | ~earlier.runs["task"].isin(tasks["task"])]
    merged = earlier + latest
    used = merged.designs["design"].isin(pd.concat([designs["design"], runs["design"]]))
    return Records(merged.designs[used], runs, merged.tasks)


def _jobs(source: Source, task: Task, runs: list[Run]) -> Iterator[Job]:
    job = Job(source, task, [])
    for run in (run for run in runs if can_run(run.design, task.profile)):
        if job.seconds >= _JOB_SECONDS:
            yield job
            job = Job(source, task, [])
        job.runs.append(run)
    if job.runs:
        yield job


def _results(workers: Workers, jobs: list[Job]) -> Iterator[tuple[Job, list[dict[str, Any]]]]:
    waiting, running = jobs[::-1], dict[Future[Any], Job]()
    while waiting or running:
        while waiting and len(running) < workers.present:
            job = waiting.pop()
            running[workers.submit(job.source, run_all, job.task, job.runs)] = job
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), workers.result(future)
