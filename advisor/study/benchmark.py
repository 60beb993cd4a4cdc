"""Run designs on tasks, and write the records."""

import hashlib
import json
from collections.abc import Callable
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

import pandas as pd

from advisor.errors import InputError
from advisor.study.runs import run_task
from advisor.suite.families import FAMILIES
from advisor.tasks.source import Source
from advisor.trials.design import Design
from advisor.tuning.workers import Workers
from knowledge_base import KnowledgeError, Records


def benchmark(
    workers: Workers, sources: list[Source], designs: list[Design], folder: Path, on_task: Callable[[], object] = str
) -> Records:
    """Records are written after each task, and a task that `folder` holds already is not run again."""
    table = pd.DataFrame([design_row(design) for design in designs])
    records = _earlier(folder, table)
    pending = {task_name(source): source for source in sources}
    for name in list(pending) if records else ():
        if records and name in set(records.tasks["task"]):
            del pending[name]
            on_task()
    for source in {source.name: source for source in pending.values()}.values():
        workers.open(source)
    workers.compile(sources[0], designs)
    named = dict(zip(table["design"], designs, strict=True))
    futures = {workers.submit(source, run_task, named): name for name, source in pending.items()}
    for future in as_completed(futures):
        name = futures[future]
        task, runs = workers.result(future)
        family = pending[name].name.removeprefix("advisor/").removesuffix("-v0")
        group = FAMILIES[family].group if family in FAMILIES else family
        tasks = pd.DataFrame([task], dtype=float).assign(task=name, family=family, group=group)
        latest = Records(table, pd.DataFrame(runs).assign(task=name), tasks)
        records = _sorted(records + latest if records else latest)
        records.write(folder)
        on_task()
    assert records
    return records


def task_name(source: Source) -> str:
    options = source.kwargs | ({"max_episode_steps": source.max_episode_steps} if source.max_episode_steps else {})
    return " ".join([source.name, *(f"{key}={value}" for key, value in options.items())])


def design_row(design: Design) -> dict[str, Any]:
    params = json.dumps(design.params, sort_keys=True)
    digest = hashlib.sha256(f"{params} {design.revision}".encode()).hexdigest()[:8]
    name = f"{design.learner}/{design.approximator}/{digest}"
    return {"design": name, **design.to_data(), "params": params, "revision": design.revision}


def _earlier(folder: Path, designs: pd.DataFrame) -> Records | None:
    if not (folder / "tasks.parquet").exists():
        folder.mkdir(parents=True, exist_ok=True)
        return None
    try:
        records = Records.read(folder)
    except KnowledgeError as error:
        raise InputError(str(error)) from None
    if set(records.designs["design"]) != set(designs["design"]):
        raise InputError(f"{folder} holds records of other designs or revisions. Choose another folder.")
    return records


def _sorted(records: Records) -> Records:
    """So that the model does not depend on which worker finished first."""
    runs = records.runs.sort_values(["task", "design", "seed"], ignore_index=True)
    return Records(records.designs, runs, records.tasks.sort_values("task", ignore_index=True))
