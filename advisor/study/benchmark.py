"""Run designs on tasks, and write the records."""

import hashlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from advisor.errors import InputError
from advisor.learners import LEARNERS
from advisor.study.designs import Contender
from advisor.study.runs import Run, can_run, measure_task, run_all, seconds_for
from advisor.study.tasks import HOSTED_GROUPS
from advisor.suite.families import FAMILIES
from advisor.tasks.own_code import code_digests
from advisor.tasks.source import Source
from advisor.trials.task import Task
from advisor.tuning.advice import read_knowledge
from advisor.tuning.workers import Workers
from knowledge_base import Records
from knowledge_base.records import add_shard

_JOB_SECONDS = 10.0  # and so the most that a stop loses of each worker's time
_LONG, _LEADERS = 10, 4


@dataclass(frozen=True)
class Job:
    source: Source
    task: Task
    runs: list[Run]

    @property
    def seconds(self) -> float:
        return sum(seconds_for(run.design, self.task, run.effort) for run in self.runs)


@dataclass(frozen=True)
class Extent:
    seeds: int = 1
    effort: float = 1.0
    long_tasks: int = 0  # on which the leaders also run ten times longer


def benchmark(
    workers: Workers,
    sources: list[Source],
    contenders: list[Contender],
    folder: Path,
    extent: Extent,
    on_progress: Callable[[float], object] = str,
) -> Records:
    """Runs only what `folder` lacks, seed by seed, so that the records are balanced wherever it stops."""
    table, earlier = pd.DataFrame(map(design_row, contenders)), _earlier(folder)
    named = dict(zip(table["design"], contenders, strict=True))
    by_name = {task_name(source): source for source in sources}
    for source in {source.name: source for source in sources}.values():
        workers.open(source)
    measuring = [workers.submit(source, measure_task) for source in by_name.values()]
    tasks, rows = zip(*map(workers.result, measuring), strict=True)
    described = pd.DataFrame(rows, dtype=float).join(pd.DataFrame(map(_description, by_name.values())))
    _carried_over(earlier, table, described).write(folder)
    opened = {name: Job(source, task, []) for (name, source), task in zip(by_name.items(), tasks, strict=True)}
    usual = [
        (name, Run(key, contender.design, seed, extent.effort))
        for seed in range(extent.seeds)
        for name in opened
        for key, contender in named.items()
        if seed < contender.most_seeds
    ]
    records = _fill_in(workers, folder, opened, usual, on_progress)
    long = [
        (name, Run(key, named[key].design, 0, _LONG * extent.effort))
        for name in _spread_over_groups(described)[: extent.long_tasks]
        for key in _leaders(records, name)
    ]
    return _fill_in(workers, folder, opened, long, on_progress) if long else records


def _fill_in(
    workers: Workers,
    folder: Path,
    opened: dict[str, Job],
    wanted: list[tuple[str, Run]],
    on_progress: Callable[[float], object],
) -> Records:
    efforts = Records.read(folder).runs.set_index(["task", "design", "seed"])["effort"].to_dict()
    jobs: list[Job] = []
    for name, run in wanted:
        if efforts.get((name, run.name, run.seed), 0) < run.effort and can_run(run.design, opened[name].task.profile):
            if not jobs or jobs[-1].source is not opened[name].source or jobs[-1].seconds >= _JOB_SECONDS:
                jobs.append(replace(opened[name], runs=[]))
            jobs[-1].runs.append(run)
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


def _spread_over_groups(tasks: pd.DataFrame) -> list[str]:
    """A first task of every group, then a second, and so on."""
    shuffled = tasks.sort_values("task", key=lambda names: names.map(_digest))
    return list(shuffled["task"].iloc[shuffled.groupby("group").cumcount().argsort(kind="stable")])


def _leaders(records: Records, task: str) -> list[str]:
    """The best design of each of the best pairs, and of each network learner, since those start slowly."""
    runs = records.runs[(records.runs["task"] == task) & ~records.runs["diverged"]]
    runs = runs[runs["seed"] > 0] if runs["seed"].any() else runs  # the long runs take the place of seed 0
    late = runs["returns"].map(lambda returns: np.mean(returns[-2:]) if len(returns) else -np.inf)
    ranked = records.designs.merge(late.groupby(runs["design"]).mean().rename("late").reset_index())
    firsts = ranked.sort_values("late", ascending=False, kind="stable").drop_duplicates(["learner", "approximator"])
    networks = firsts["learner"].map(lambda name: "minibatch" in LEARNERS[name].needs)
    return list(firsts["design"][networks | (np.arange(len(firsts)) < _LEADERS)])


def task_name(source: Source) -> str:
    options = source.kwargs | ({"max_episode_steps": source.max_episode_steps} if source.max_episode_steps else {})
    return " ".join([source.name, *(f"{key}={value}" for key, value in options.items())])


def design_row(contender: Contender) -> dict[str, Any]:
    design, tuned_on = contender.design, " ".join(contender.tuned_on)
    params = json.dumps(design.params, sort_keys=True)
    name = f"{design.learner}/{design.approximator}/{_digest(f'{params} {design.revision}')}"
    return {"design": name, **design.to_data(), "params": params, "revision": design.revision, "tuned_on": tuned_on}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _description(source: Source) -> dict[str, str]:
    family, code = source.name.removeprefix("advisor/").removesuffix("-v0"), code_digests(source.target)
    group = FAMILIES[family].group if family in FAMILIES else HOSTED_GROUPS.get(source.name, family)
    return {"task": task_name(source), "family": family, "group": group, "code": _digest(str(code)) if code else ""}


def _earlier(folder: Path) -> Records | None:
    return read_knowledge(folder) if (folder / "tasks.parquet").exists() else None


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


def _results(workers: Workers, jobs: list[Job]) -> Iterator[tuple[Job, list[dict[str, Any]]]]:
    waiting, running = jobs[::-1], dict[Future[Any], Job]()
    while waiting or running:
        while waiting and len(running) < workers.present:
            job = waiting.pop()
            running[workers.submit(job.source, run_all, job.task, job.runs)] = job
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), workers.result(future)
