"""Stored records as flat tables of scores."""

import json
import math

import numpy as np
import pandas as pd

from advisor.learners import LEARNERS
from advisor.study.analysis.statistics import Comparison
from advisor.study.runs import POINTS, late_return
from advisor.training.stability import DIVERGED, OSCILLATING
from advisor.tuning.knowledge import OWN
from knowledge_base import Records, Run
from knowledge_base.scores import FLOOR, over_seeds, read_at, score_runs

SOLVED = 0.9
_ROLES = ["alpha", "lambda", "epsilon"]


class Evidence:
    def __init__(self, experiments: Records, knowledge: Records) -> None:
        is_timed = knowledge.runs.reindex(columns=["curve_steps"])["curve_steps"].notna()
        is_outside = ~knowledge.tasks["package"].isin(["", OWN])
        self.outside = final_scores(knowledge.of_tasks(knowledge.tasks[is_outside]))
        self.outside_designs = knowledge.designs.set_index("design").loc[self.outside.columns]
        has_short_runs = knowledge.tasks["task"].isin(knowledge.runs.loc[~is_timed, "task"])
        knowledge = knowledge.of_tasks(knowledge.tasks[~is_outside & has_short_runs])
        self.knowledge, self._scores = knowledge, score_runs(knowledge)
        self.tasks = knowledge.tasks.assign(unit=self._scores.units)
        self.runs = _scored(experiments, self.tasks)
        self.families = self.pool("long").groupby("family")[list(self.tasks.columns.drop("family"))].first()

    def pool(self, name: str) -> pd.DataFrame:
        return self.runs[self.runs["pool"] == name]

    def drawn(self, pool: str) -> pd.DataFrame:
        """Runs with parameters at random."""
        return self.pool(pool).query("seed == 0")

    def reruns(self, pool: str) -> pd.DataFrame:
        """Runs of each arm's best draw on a task, on seeds that did not choose it."""
        return self.pool(pool).query("seed > 0")

    def tuned(self, pool: str, column: str = "score") -> Comparison:
        return Comparison.of(self.reruns(pool), column)

    def known(self, steps: float = math.inf, seconds: float = math.inf) -> pd.DataFrame:
        """Each pair on each task of the knowledge base. Seed 0 chooses its design, and the others score it."""
        costs = np.nan_to_num(over_seeds(self._scores.seconds_per_step), nan=1)
        reached = read_at(self._scores.curves, Run(steps, seconds).affords(costs)[..., None])
        tasks, designs = np.nonzero(self._scores.ran)
        table = self.tasks.iloc[tasks].assign(
            arm=(self.knowledge.designs["learner"] + " + " + self.knowledge.designs["approximator"]).array[designs],
            first=reached[tasks, designs, 0],
            score=over_seeds(reached[..., 1:])[tasks, designs].clip(max=1),
        )
        best = table.dropna(subset="score").sort_values("first", kind="stable")
        return best.drop_duplicates(["task", "arm"], keep="last")


def final_scores(records: Records) -> pd.DataFrame:
    """Tasks × designs: from random play (0) to the best run (1), by the mean of each timed run's last two points."""
    runs = records.runs[records.runs["curve_steps"].notna() & (records.runs["returns"].map(len) > 0)]
    late = runs.assign(late=runs["returns"].map(late_return))
    gains = late.pivot_table("late", "task", "design").sub(records.tasks.set_index("task")["random_return"], axis=0)
    gains = gains[gains.max(axis=1) > 0]
    return gains.div(gains.max(axis=1), axis=0).clip(FLOOR)


def _scored(experiments: Records, known: pd.DataFrame) -> pd.DataFrame:
    """On the knowledge base's scale. Each random MDP is a family of its own, and is scored exactly."""
    tasks = pd.concat([known, experiments.tasks[~experiments.tasks["task"].isin(known["task"])]])
    runs = experiments.runs.merge(experiments.designs).merge(tasks)
    returns = np.array([np.pad(each, (0, POINTS - len(each)), constant_values=-np.inf) for each in runs["returns"]])
    curves = ((returns - runs[["random_return"]].to_numpy()) / runs[["unit"]].to_numpy()).clip(FLOOR, 1)
    is_grid, params = runs["pool"] == "grid", pd.DataFrame(map(json.loads, runs["params"]))
    options = runs["task"].where(is_grid, "").str.extractall(r"(\w+)=(\S+)").droplevel(1).pivot(columns=0, values=1)
    return runs.join([params.reindex(columns=_ROLES), options.astype(float).add_prefix("set_")]).assign(
        score=np.where(is_grid, runs["exact_score"].fillna(FLOOR), curves[:, -2:].mean(axis=1)),
        family=runs["task"].where(is_grid, runs["family"]),
        solved=lambda table: table["score"] >= SOLVED,
        diverges=runs["stability"] == DIVERGED,
        oscillates=runs["stability"] == OSCILLATING,
        is_batch=runs["learner"].map({name: bool(learner.refit) for name, learner in LEARNERS.items()}),
    )
