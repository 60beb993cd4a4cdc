"""The knowledge base's ranking, as designs that this version can run on this task."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from advisor.errors import InputError
from advisor.trials.design import Design
from advisor.trials.task import Task
from advisor.tuning.space import SearchSpace
from knowledge_base import SHIPPED, KnowledgeError, Ranker, Records, portfolio


@dataclass(frozen=True)
class Advice:
    """One line of a ranking. A score of 0 is random play, and 1 the best known design."""

    design: Design
    score: float | None  # None without a record
    reasons: list[str]
    steps_to_learn: float = field(default=1e5, repr=False)
    seconds_per_step: float = field(default=1e-5, repr=False)
    race_order: int = field(default=10**6, repr=False)  # designs that complement each other come first

    @property
    def learner(self) -> str:
        return self.design.learner

    @property
    def approximator(self) -> str:
        return self.design.approximator

    @property
    def params(self) -> dict[str, Any]:
        return self.design.params

    def to_data(self) -> dict[str, Any]:
        return self.design.to_data() | {"score": self.score, "reasons": self.reasons}


def load_ranker(knowledge: str | Path | None = None) -> Ranker:
    """Fitted on the shipped records, and on those in the folder `knowledge`."""
    try:
        return _shipped_ranker() if knowledge is None else Ranker(Records.read(SHIPPED) + Records.read(Path(knowledge)))
    except KnowledgeError as error:
        raise InputError(str(error)) from None


@cache
def _shipped_ranker() -> Ranker:
    return Ranker(Records.read(SHIPPED))


def rank(ranker: Ranker, task: Task, space: SearchSpace, steps: float, seconds: float) -> list[Advice]:
    """Every allowed design that the task supports, best first for one run of that length."""
    pairs, most_steps = space.pairs(), 2 * task.most_steps(steps, seconds)
    recorded = {
        row["design"]: Design(row["learner"], row["approximator"], json.loads(row["params"]))
        for row in ranker.records.designs.to_dict("records")
        if (row["learner"], row["approximator"]) in pairs
    }
    allowed = {name: space.narrowed(design) for name, design in recorded.items() if design.is_offered(task.profile)}
    supported = [
        name
        for name, design in allowed.items()
        if space.bears_on(design) and not design.objection(task.profile, most_steps)
    ]
    predictions = ranker.rank(task.profile, supported, steps, seconds, task.step_seconds)
    order = {prediction.design: place for place, prediction in enumerate(portfolio(predictions))}
    ranking = []
    for p in predictions:
        design = allowed[p.design]
        reasons = p.reasons + ["its record is for other values of your parameters"] * (design != recorded[p.design])
        ranking.append(Advice(design, p.score, reasons, p.steps_to_learn, p.seconds_per_step, order[p.design]))
    ranked = {(advice.learner, advice.approximator) for advice in ranking}
    unrecorded = [space.narrowed(Design(*pair)) for pair in pairs if pair not in ranked]
    reason = "the knowledge base has no record of it"
    ranking += [
        Advice(design, None, [reason]) for design in unrecorded if not design.objection(task.profile, most_steps)
    ]
    if not ranking:
        unrecorded[0].require_support(task.profile, most_steps)
    return list({str(advice.design): advice for advice in reversed(ranking)}.values())[::-1]
