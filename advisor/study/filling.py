"""Make the runs that a folder of records lacks, and write them as they end."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from advisor.envs.own_code import code_digests
from advisor.envs.spec import EnvSpec
from advisor.errors import InputError
from advisor.execution.workers import Workers
from advisor.study.designs import can_run
from advisor.study.mechanisms import group_of
from advisor.study.outside_tasks import outside_tasks
from advisor.study.runs import Run, measure_task, run_all, seconds_for
from advisor.study.tasks import task_name
from advisor.suite.families import FAMILIES
from advisor.tasks.task import Task
from advisor.tuning.knowledge import digest, read_knowledge
from knowledge_base import Records
from knowledge_base.records import add_shard
from metafeatures import REVISION

_JOB_SECONDS = 10.0  # and so the most that a stop loses of each worker's time


@dataclass(frozen=True)
class Job:
    env_spec: EnvSpec
    task: Task
    runs: list[Run]

    @property
    def seconds(self) -> float:
        return sum(seconds_for(run.design, self.task, run.effort) for run in self.runs)


class Filling:
    def __init__(
        self, workers: Workers, env_specs: list[EnvSpec], folder: Path, on_progress: Callable[[float], object]
    ) -> None:
        self._workers, self._folder, self._on_progress = workers, folder, on_progress
        self._earlier = read_knowledge(folder) if (folder / "tasks.parquet").exists() else None
        by_name = {task_name(env_spec): env_spec for env_spec in env_specs}
        for env_spec in {env_spec.name: env_spec for env_spec in env_specs}.values():
            workers.open(env_spec)
        known = self._earlier.tasks.set_index("task") if self._earlier else pd.DataFrame(columns=["probe_revision"])
        measured = known[known["probe_revision"] == REVISION].to_dict("index")
        measuring = [workers.submit(env_spec, measure_task, measured.get(name)) for name, env_spec in by_name.items()]
        tasks, rows = zip(*map(workers.result, measuring), strict=True)
        self.tasks = pd.DataFrame(rows, dtype=float).join(pd.DataFrame(map(_description, by_name.values())))
        self._opened = {name: Job(by_name[name], task, []) for name, task in zip(by_name, tasks, strict=True)}

    def task(self, name: str) -> Task:
        return self._opened[name].task

    def declare(self, designs: pd.DataFrame) -> None:
        _carried_over(self._earlier, designs, self.tasks).write(self._folder)

    def fill_in(self, wanted: list[tuple[str, Run]]) -> Records:
        """Each run comes with its task's name. One that the task does not support is passed over."""
        jobs = self._jobs(wanted)
        if jobs:
            designs = [run.design for job in jobs for run in job.runs]
            distinct = {(design.pair, design.params.get("exploration")): design for design in designs}
            self._workers.compile(jobs[0].env_spec, list(distinct.values()))
        planned, finished = sum(job.seconds for job in jobs), 0.0
        self._on_progress(0.0)
        try:
            for job, runs in _results(self._workers, jobs):
                add_shard(self._folder, pd.DataFrame(runs).assign(task=task_name(job.env_spec)))
                finished += job.seconds
                self._on_progress(finished / planned)
        finally:
            records = Records.read(self._folder)
            records.write(self._folder)
        return records

    def _jobs(self, wanted: list[tuple[str, Run]]) -> list[Job]:
        efforts = Records.read(self._folder).runs.set_index(["task", "design", "seed"])["effort"].to_dict()
        jobs: list[Job] = []
        for name, run in wanted:
            opened = self._opened[name]
            if efforts.get((name, run.name, run.seed), 0) < run.effort and can_run(run.design, opened.task.profile):
                if not jobs or jobs[-1].env_spec is not opened.env_spec or jobs[-1].seconds >= _JOB_SECONDS:
                    jobs.append(replace(opened, runs=[]))
                jobs[-1].runs.append(run)
        return jobs


def _description(env_spec: EnvSpec) -> dict[str, str]:
    family, code = env_spec.name.removeprefix("advisor/").removesuffix("-v0"), code_digests(env_spec.target)
    outside = next((task for task in outside_tasks() if task.env_spec.name == env_spec.name), None)
    group = FAMILIES[family].group if family in FAMILIES else outside.group if outside else group_of(family) or family
    names = {"task": task_name(env_spec), "family": family, "group": group}
    return names | {"package": outside.package if outside else "", "code": digest(str(code)) if code else ""}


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
            running[workers.submit(job.env_spec, run_all, job.task, job.runs)] = job
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), workers.result(future)
