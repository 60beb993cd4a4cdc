"""A design's prediction for a new task is its record on the known tasks that are like that one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from knowledge_base.likeness import Likeness
from knowledge_base.records import CHECKPOINTS, Records
from knowledge_base.scores import FLOOR, Array, at_stages, over_seeds, read_at, score_runs
from metafeatures import Profile

_NEIGHBOURS, _LEADERS = 20, 4
_NEAR = 0.15  # the shortfall at which a design counts 1/e as much as a leader
_DOUBT, _UNKNOWN_SHORTFALL = 0.05, 0.3  # a design that few similar tasks ran is drawn towards mediocrity
NEAR_BEST = 0.1  # of the best gain over random play
_PRIOR_TASKS = 20  # for how many similar tasks a design's record on all tasks counts
# Fitted to how often the chances came true on packages that were left out.
_SUREST, _FLATTENING, _OUTSIDE_SAY = 0.5, 0.35, 4
_CURVE_SHARES = 2.0 ** np.arange(-7, 1)  # of a run's steps, at which its expected curve is given


class Run(NamedTuple):
    """The training run that a ranking is for. It ends at either limit."""

    steps: float = math.inf
    seconds: float = math.inf
    step_seconds: float = 0.0  # the environment's own

    def affords(self, learner_seconds: Array) -> Array:
        return np.minimum(self.steps, self.seconds / (learner_seconds + self.step_seconds))


class Expected(NamedTuple):
    """A point of a design's expected learning curve."""

    steps: float
    score: float
    deviation: float  # over the tasks that are like this one


@dataclass(frozen=True)
class Prediction:
    design: str
    score: float
    interval: tuple[float, float]  # 80%, for the design's mean over seeds
    risk: float  # that a run diverges
    is_beyond_records: bool
    steps_to_learn: float
    seconds_per_step: float
    reasons: list[str]
    chance_near_best: float
    expected_curve: tuple[Expected, ...]
    has_outside_records: bool  # of long runs on other people's environments
    by_task: Array = field(repr=False)  # the score on each known task, times that task's weight


@dataclass(frozen=True)
class Neighbour:
    task: str
    weight: float
    state_dimension: int
    entropy: float | None
    controllability: float | None


class Ranker:
    def __init__(self, records: Records, learn: Callable[[pd.DataFrame, Array], Likeness] = Likeness) -> None:
        has_runs = records.tasks["task"].isin(records.runs["task"])  # a benchmark may have stopped before some
        self.records = records = replace(records, tasks=records.tasks[has_runs])
        scores = score_runs(records)
        self._ran, self._scores = scores.ran, scores.means()
        self._column = {design: column for column, design in enumerate(records.designs["design"])}
        self._is_outside = records.tasks.reindex(columns=["package"], fill_value="")["package"].to_numpy() != ""
        self._ran_outside = self._ran[self._is_outside].any(axis=0)
        self._families = records.tasks["family"].to_numpy()
        self._diverged_after = np.where(scores.diverged == 0, np.inf, scores.recorded_steps)
        self._curves = np.minimum(self._scores.curves, 1)  # more is luck
        staged = at_stages(self._curves)
        levels = _leaders_level(staged)
        nearness = np.nan_to_num(np.exp(np.minimum(staged - levels, 0) / _NEAR))
        self.likeness = learn(records.tasks, np.hstack([*nearness, *levels]))

    def neighbours(self, profile: Profile) -> list[Neighbour]:
        weights = self.likeness.weights(profile)
        nearest = self.records.tasks.assign(weight=weights).nlargest(_NEIGHBOURS, "weight")
        return [
            Neighbour(task, weight, int(inputs), *(None if math.isnan(value) else value for value in rest))
            for task, weight, inputs, *rest in nearest[list(Neighbour.__dataclass_fields__)].itertuples(index=False)
        ]

    def rank(self, profile: Profile, candidates: list[str], run: Run) -> list[Prediction]:
        """Best first. Candidates without a record are left out."""
        weights, scores = self.likeness.weights(profile), self._scores
        known = [design for design in candidates if self._ran[:, self._column[design]].any()]
        columns = [self._column[design] for design in known]
        shares = weights[:, None] * self._ran[:, columns]
        evidence = shares.sum(axis=0)
        shares /= evidence

        def typical(values: Array) -> Array:
            return np.exp(np.nansum(shares * np.log(values[:, columns]), axis=0))

        costs, recorded = typical(scores.seconds_per_step), typical(scores.recorded_steps.clip(1))
        curves, steps = self._curves[:, columns], run.affords(costs)
        reached, mean_curves = read_at(curves, steps), np.einsum("td,tdc->dc", shares, np.nan_to_num(curves))
        # Designs ran on different tasks, some easier than others, so each is placed by its distance from the leaders.
        levels, reached = _leaders_level(reached)[:, 0], np.nan_to_num(reached)
        shortfalls = (shares * (levels[:, None] - reached)).sum(axis=0)
        doubts = _DOUBT * (1 - evidence) / (evidence + _DOUBT)
        shortfalls += (_UNKNOWN_SHORTFALL - shortfalls).clip(0) * doubts
        is_near = reached >= np.where(shares > 0, reached, FLOOR).max(axis=1, keepdims=True, initial=FLOOR) - NEAR_BEST
        chances = _chances(shares, is_near) * (1 - doubts / 2)
        # Among other people's tasks, likeness says less than it does within the suite.
        chances += min(1, _OUTSIDE_SAY * weights @ self._is_outside) * (_SUREST * chances**_FLATTENING - chances)
        on_the_way = np.nan_to_num(
            [read_at(curves, share * np.minimum(steps, CHECKPOINTS[-1])) for share in _CURVE_SHARES]
        )
        expected = (shares * on_the_way).sum(axis=1)
        deviations = np.sqrt((shares * (on_the_way - expected[:, None]) ** 2).sum(axis=1))
        means = np.clip(weights @ levels - shortfalls, FLOOR, 1)
        ends = self._diverged_after[:, columns]
        risks = np.nansum(shares * over_seeds(np.where(np.isnan(ends), np.nan, ends < steps[:, None])), axis=0)
        predictions = []
        for i, design in enumerate(known):
            share, peak = shares[:, i], mean_curves[i].max()
            spread = np.quantile(reached[:, i], [0.1, 0.9], weights=share, method="inverted_cdf")
            marks = _CURVE_SHARES * min(steps[i], CHECKPOINTS[-1])
            low, high = min(spread[0], means[i]), max(spread[1], means[i])
            prediction = Prediction(
                design,
                float(means[i]),
                (float(low), float(high)),
                float(risks[i]),
                bool(steps[i] > 2 * recorded[i]),
                CHECKPOINTS[int(np.argmax(mean_curves[i] >= peak - 0.1 * abs(peak)))],
                float(costs[i]),
                [],
                float(chances[i]),
                tuple(map(Expected._make, np.column_stack([marks, expected[:, i], deviations[:, i]]).tolist())),
                bool(self._ran_outside[columns[i]]),
                weights * reached[:, i],
            )
            predictions.append(replace(prediction, reasons=self._reasons(prediction, share, recorded[i])))
        return sorted(predictions, key=lambda prediction: -prediction.score)

    def _reasons(self, prediction: Prediction, share: Array, recorded: float) -> list[str]:
        families = ", ".join(dict.fromkeys(self._families[np.argsort(-share, kind="stable")[:3]]))
        reasons = [
            f"should reach {prediction.score:.0%} of the best known gain over random play, to judge by {families}",
            f"did most of its learning there within {prediction.steps_to_learn:,} steps",
        ]
        if prediction.risk >= 0.01:
            reasons.append(f"diverged in {prediction.risk:.0%} of those runs")
        if prediction.is_beyond_records:
            reasons.append(f"its records end near {float(f'{recorded:.1g}'):,.0f} steps, short of this budget")
        return reasons


def _chances(shares: Array, is_near: np.ndarray) -> Array:
    """Each design's weighted share of tasks, drawn towards its share of all tasks by how few the weights rest on."""
    ran, tasks = shares > 0, 1 / (shares**2).sum(axis=0)
    usual = ((is_near & ran).sum(axis=0) + 0.5) / (ran.sum(axis=0) + 2)
    return (tasks * (shares * is_near).sum(axis=0) + _PRIOR_TASKS * usual) / (tasks + _PRIOR_TASKS)


def _leaders_level(reached: Array) -> Array:
    """The mean of the best few along the last axis, since the very best is partly luck. Few is a fifth at most."""
    count = np.maximum(np.isfinite(reached).sum(axis=-1, keepdims=True) // 5, 2)
    best = -np.sort(-reached)[..., :_LEADERS]
    best = np.where(np.arange(best.shape[-1]) < count, best, np.nan)
    return np.nansum(best, axis=-1, keepdims=True) / np.isfinite(best).sum(axis=-1, keepdims=True).clip(1)


def portfolio(ranking: list[Prediction]) -> list[Prediction]:
    """The ranking's first, then each time the design that most raises the expected best of those chosen."""
    order = complementary(np.array([each.by_task for each in ranking]), np.array([each.score for each in ranking]))
    return [ranking[place] for place in order]


def complementary(by_task: Array, scores: Array) -> list[int]:
    """An order of the rows. A row's own score breaks near ties."""
    if not len(scores):
        return []
    order = [int(scores.argmax())]
    best = by_task[order[0]]
    while len(order) < len(scores):
        gains = np.maximum(by_task, best).sum(axis=1) + 0.02 * scores
        gains[order] = -np.inf
        order.append(int(gains.argmax()))
        best = np.maximum(best, by_task[order[-1]])
    return order
