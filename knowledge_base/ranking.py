"""A forest finds the known tasks that are like a new one. A design's prediction is its record on those."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesRegressor

from knowledge_base.records import CHECKPOINTS, Records
from knowledge_base.scores import FLOOR, score_runs
from metafeatures import FEATURES, Profile

Array = NDArray[np.float64]

_INPUTS = [name for name in FEATURES if name != "step_seconds"]  # cost decides where curves are read, not likeness
_PRIOR = 0.02  # the weight spread over all tasks, so that a design which no neighbour ran still has a record


@dataclass(frozen=True)
class Prediction:
    design: str
    score: float
    steps: float  # that the budget affords
    steps_to_learn: float
    seconds_per_step: float
    reasons: list[str]
    by_task: Array = field(repr=False)  # the score on each known task, times that task's weight


class Ranker:
    def __init__(self, records: Records) -> None:
        has_runs = records.tasks["task"].isin(records.runs["task"])  # a benchmark may have stopped before some
        self.records = records = replace(records, tasks=records.tasks[has_runs])
        self._scores = score_runs(records)
        self._column = {design: column for column, design in enumerate(records.designs["design"])}
        self._families = records.tasks["family"].to_numpy()
        features = _logs(records.tasks.reindex(columns=_INPUTS).to_numpy(float))
        targets = np.nan_to_num(self._scores.curves[..., [4, 8, -1]]).reshape(len(features), -1)
        self._forest = ExtraTreesRegressor(150, min_samples_leaf=2, max_features=0.5, random_state=0)
        self._leaves = self._forest.fit(features, targets).apply(features)

    def weights(self, profile: Profile) -> Array:
        """How much each known task counts: how often it shares a leaf with this one."""
        features = np.array([[profile.values()[name] for name in _INPUTS]], float)
        together = self._leaves == self._forest.apply(_logs(features))
        return (1 - _PRIOR) * (together / together.sum(axis=0)).mean(axis=1) + _PRIOR / len(together)

    def rank(
        self,
        profile: Profile,
        candidates: list[str],
        steps: float = math.inf,
        seconds: float = math.inf,
        step_seconds: float = 0.0,
    ) -> list[Prediction]:
        """Best first, for one run of that length. Candidates without a record are left out."""
        weights = self.weights(profile)
        known = [design for design in candidates if np.isfinite(self._scores.divergence[:, self._column[design]]).any()]
        predictions = [self._predict(design, weights, steps, seconds, step_seconds) for design in known]
        return sorted(predictions, key=lambda prediction: -prediction.score)

    def _predict(self, design: str, weights: Array, steps: float, seconds: float, step_seconds: float) -> Prediction:
        scores, column = self._scores, self._column[design]
        ran = np.isfinite(scores.divergence[:, column])
        share = weights[ran] / weights[ran].sum()
        cost = float(np.exp(share @ np.log(scores.seconds_per_step[ran, column])))
        steps = min(steps, seconds / (cost + step_seconds))
        curves = scores.curves[ran, column]
        reached = _read_at(curves, steps)
        score = float(share @ reached)
        mean_curve = share @ curves
        steps_to_learn = CHECKPOINTS[int(np.argmax(mean_curve >= mean_curve.max() - 0.1 * abs(mean_curve.max())))]
        recorded = float(np.exp(share @ np.log(scores.recorded_steps[ran, column].clip(1))))
        families = dict.fromkeys(self._families[ran][np.argsort(-share, kind="stable")[:3]])
        reasons = [
            f"reached {score:.0%} of the best known gain over random play on similar tasks ({', '.join(families)})",
            f"did most of its learning there within {steps_to_learn:,} steps",
        ]
        if (risk := share @ scores.divergence[ran, column]) >= 0.01:
            reasons.append(f"diverged in {risk:.0%} of those runs")
        if steps > 2 * recorded:
            reasons.append(f"its records end near {float(f'{recorded:.1g}'):,.0f} steps, short of this budget")
        by_task = np.zeros(len(weights))  # it covers only tasks on which it ran
        by_task[ran] = reached
        return Prediction(design, score, steps, steps_to_learn, cost, reasons, weights * by_task)


def portfolio(ranking: list[Prediction]) -> list[Prediction]:
    """The ranking's first, then each time the design that most raises the expected best of those chosen."""
    chosen, rest = ranking[:1], ranking[1:]
    while rest:
        best = np.max([prediction.by_task for prediction in chosen], axis=0)
        gains = [np.maximum(prediction.by_task, best).sum() + 0.02 * prediction.score for prediction in rest]
        chosen.append(rest.pop(int(np.argmax(gains))))
    return chosen


def _logs(features: Array) -> Array:
    """Extra trees draw thresholds evenly, and counts span orders of magnitude."""
    return np.log1p(features)


def _read_at(curves: Array, steps: float) -> Array:
    """Averaged with the value at half the steps, since one checkpoint is noisy."""
    at, grid = np.log2([max(steps, 1), max(min(steps, CHECKPOINTS[-1]) / 2, 1)]), np.log2([1, *CHECKPOINTS])
    mix = np.array([np.interp(at, grid, unit).mean() for unit in np.eye(len(grid))[1:]])
    return np.maximum(curves @ mix, FLOOR)
