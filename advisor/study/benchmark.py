"""Which runs make a knowledge base."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from advisor.envs.spec import EnvSpec
from advisor.execution.workers import Workers
from advisor.learners import LEARNERS
from advisor.study.designs import Candidate
from advisor.study.filling import Filling
from advisor.study.runs import Run, late_return
from advisor.tuning.knowledge import design_row, digest
from knowledge_base import Records
from knowledge_base.scores import at_stages, score_runs

_LONG, _LEADERS, _FRONT_RUNNERS = 10, 4, 3


@dataclass(frozen=True)
class Extent:
    seeds: int = 1
    effort: float = 1.0
    long_tasks: int = 0  # on which the leaders also run ten times longer
    leader_seeds: int = 0  # in all, for the designs that are among the best on a task


def run_benchmark(
    workers: Workers,
    env_specs: list[EnvSpec],
    candidates: list[Candidate],
    folder: Path,
    extent: Extent,
    on_progress: Callable[[float], object] = lambda _: None,
) -> Records:
    """Runs only what `folder` lacks, seed by seed, so that the records are balanced wherever it stops."""
    table = pd.DataFrame(design_row(each.design, tuned_on=" ".join(each.tuned_on)) for each in candidates)
    named, filling = (
        dict(zip(table["design"], candidates, strict=True)),
        Filling(workers, env_specs, folder, on_progress),
    )
    filling.declare(table)
    usual = [
        (name, Run(key, candidate.design, seed, extent.effort))
        for seed in range(extent.seeds)
        for name in filling.tasks["task"]
        for key, candidate in named.items()
    ]
    records = filling.fill_in(usual)
    long = [
        (name, Run(key, named[key].design, 0, _LONG * extent.effort))
        for name in _spread_over_groups(filling.tasks)[: extent.long_tasks]
        for key in _leaders(records, name)
    ]
    records = filling.fill_in(long) if long else records
    more = [
        (name, Run(key, named[key].design, seed, extent.effort))
        for seed in range(extent.seeds, extent.leader_seeds)
        for name, key in _front_runners(records, extent.seeds)
        if key in named and name in filling.tasks["task"].array
    ]
    return filling.fill_in(more) if more else records


def _front_runners(records: Records, seeds: int) -> list[tuple[str, str]]:
    """Each task with its best designs early, later and at the end. Only the first seeds judge, so it stays put."""
    scores = score_runs(replace(records, runs=records.runs[records.runs["seed"] < seeds])).means()
    places = np.argsort(-at_stages(scores.curves), kind="stable").argsort().min(axis=0)
    tasks, designs = np.nonzero(places < _FRONT_RUNNERS)
    return list(zip(records.tasks["task"].iloc[tasks], records.designs["design"].iloc[designs], strict=True))


def _spread_over_groups(tasks: pd.DataFrame) -> list[str]:
    """A first task of every group, then a second, and so on."""
    shuffled = tasks.sort_values("task", key=lambda names: names.map(digest))
    return list(shuffled["task"].iloc[shuffled.groupby("group").cumcount().argsort(kind="stable")])


def _leaders(records: Records, task: str) -> list[str]:
    """The best design of each of the best pairs, and of each network learner, since those start slowly."""
    runs = records.runs[(records.runs["task"] == task) & ~records.runs["diverged"]]
    runs = runs[runs["seed"] > 0] if runs["seed"].any() else runs  # the long runs take the place of seed 0
    late = runs["returns"].map(late_return)
    ranked = records.designs.merge(late.groupby(runs["design"]).mean().rename("late").reset_index())
    firsts = ranked.sort_values("late", ascending=False, kind="stable").drop_duplicates(["learner", "approximator"])
    networks = firsts["learner"].map(lambda name: "minibatch" in LEARNERS[name].needs)
    return list(firsts["design"][networks | (np.arange(len(firsts)) < _LEADERS)])
