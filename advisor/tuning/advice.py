"""The knowledge base's ranking, as designs that this version can run on this task."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from advisor.designs.design import Design
from advisor.parameters import Params
from advisor.tuning.knowledge import with_shipped
from advisor.tuning.space import SearchSpace
from knowledge_base import Expected, Neighbour, Prediction, Ranker, Records, Run, portfolio
from metafeatures import Profile

_NEXT_TO_NO_SECONDS = np.array(1e-12)  # for a step of the quickest learner
_NO_RECORD = "the knowledge base has no record of it"


@dataclass(frozen=True)
class Advice:
    """One line of a ranking. A score of 0 is random play, and 1 the best that is known."""

    design: Design
    score: float | None  # None without a record
    reasons: list[str]
    interval: tuple[float, float] | None = None  # 80%, for the design's mean over seeds
    risk: float | None = None  # that a run diverges
    chance_near_best: float | None = None  # that it ends within a tenth of the best known gain over random play
    expected_curve: tuple[Expected, ...] = field(default=(), repr=False)
    steps_to_learn: float = field(default=1e5, repr=False)
    seconds_per_step: float = field(default=1e-5, repr=False)
    has_outside_records: bool = field(default=False, repr=False)
    race_order: int = field(default=10**6, repr=False)  # designs that complement each other come first

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Advice:
        rest = dict(data)
        rest["interval"] = rest["interval"] and tuple(rest["interval"])
        rest["expected_curve"] = tuple(map(Expected._make, rest["expected_curve"]))
        return cls(Design(rest.pop("learner"), rest.pop("approximator"), rest.pop("params")), **rest)

    @property
    def learner(self) -> str:
        return self.design.learner

    @property
    def approximator(self) -> str:
        return self.design.approximator

    @property
    def params(self) -> Params:
        return self.design.params

    def to_data(self) -> dict[str, Any]:
        return self.design.to_data() | {name: value for name, value in vars(self).items() if name != "design"}


class Ranking(list[Advice]):
    """Best first, with the known tasks that it rests on, and the ways in which this task is unlike them all."""

    def __init__(self, lines: Iterable[Advice], neighbours: list[Neighbour], out_of_range_features: list[str]) -> None:
        super().__init__(lines)
        self.neighbours, self.out_of_range_features = neighbours, out_of_range_features

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Ranking:
        neighbours = [Neighbour(**each) for each in data["neighbours"]]
        return cls(map(Advice.from_data, data["ranking"]), neighbours, data["oddities"])

    def to_data(self) -> dict[str, Any]:
        neighbours = list(map(asdict, self.neighbours))
        return {
            "ranking": [advice.to_data() for advice in self],
            "neighbours": neighbours,
            "oddities": self.out_of_range_features,
        }

    def best_of_each_pair(self) -> list[Advice]:
        return _first_of_each(self, lambda design: design.pair)

    def line_for(self, design: Design) -> Advice | None:
        """Its own or, if it was tuned, the first for its pair."""
        alike = [each for each in self if each.design.pair == design.pair]
        return min(alike, key=lambda each: each.design != design, default=None)

    def _repr_html_(self) -> str:
        rows = [
            (each.design.pair, each.score, each.chance_near_best, each.risk, each.design.settings())
            for each in self
            if each.interval
        ]
        table = pd.DataFrame(rows, columns=["design", "score", "chance near best", "risk", "settings"])
        return table.head(12).to_html(float_format="{:.2f}".format)


def _first_of_each(lines: list[Advice], key: Callable[[Design], str]) -> list[Advice]:
    firsts: dict[str, Advice] = {}
    return [advice for advice in lines if firsts.setdefault(key(advice.design), advice) is advice]


class Adviser(Protocol):
    def rank(self, profile: Profile, space: SearchSpace, run: Run) -> Ranking:
        """Every allowed design that the task supports, best first for that run."""


class LocalAdviser:
    def __init__(self, records: Records) -> None:
        self.ranker = Ranker(records)
        self._recorded = {row["design"]: row for row in records.designs.to_dict("records")}
        self._design = cache(self._read_design)

    def rank(self, profile: Profile, space: SearchSpace, run: Run) -> Ranking:
        pairs = space.pairs()
        most_steps = 2 * float(run.affords(_NEXT_TO_NO_SECONDS))
        allowed = {
            name: space.narrowed(self._design(name))
            for name, row in self._recorded.items()
            if (row["learner"], row["approximator"]) in pairs and self._design(name).is_offered(profile)
        }
        supported = [
            name
            for name, design in allowed.items()
            if space.bears_on(design) and not design.objection(profile, most_steps)
        ]
        predictions = self.ranker.rank(profile, supported, run)
        order = {prediction.design: place for place, prediction in enumerate(portfolio(predictions))}
        lines = [self._advice(each, allowed[each.design], order[each.design]) for each in predictions]
        lines += [Advice(allowed[name], None, [_NO_RECORD]) for name in supported if name not in order]
        ranked = {(advice.learner, advice.approximator) for advice in lines}
        unrecorded = [space.default(pair) for pair in pairs if pair not in ranked]
        runnable = [design for design in unrecorded if not design.objection(profile, most_steps)]
        if not space.approximators and not space.params:
            runnable = [design for design in runnable if design.is_offered(profile)]
        lines += [Advice(design, None, [_NO_RECORD]) for design in runnable]
        if not lines:
            unrecorded[0].require_support(profile, most_steps)
        distinct = _first_of_each(lines, str)  # a fixed parameter can make two designs one
        return Ranking(distinct, self.ranker.neighbours(profile), self.ranker.likeness.out_of_range_features(profile))

    def _advice(self, prediction: Prediction, design: Design, race_order: int) -> Advice:
        shared = {name: value for name, value in vars(prediction).items() if name in Advice.__dataclass_fields__}
        advice = replace(Advice(**shared), design=design, race_order=race_order)
        if design == self._design(prediction.design):
            return advice
        return replace(advice, reasons=[*advice.reasons, "its record is for other values of your parameters"])

    def _read_design(self, name: str) -> Design:
        row = self._recorded[name]
        return Design(row["learner"], row["approximator"], json.loads(row["params"]))


def local_adviser(knowledge: str | Path | None = None) -> LocalAdviser:
    return _shipped_adviser() if knowledge is None else LocalAdviser(with_shipped(knowledge))


@cache
def _shipped_adviser() -> LocalAdviser:
    return LocalAdviser(with_shipped(None))
