"""What a search is to make large, and when that is enough."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from advisor.envs.info import Limit
from advisor.evaluation.scoring import Score

FINAL, ONLINE, DISCOUNTED = OBJECTIVES = "final", "online", "discounted"
_MARGIN = 1.5  # standard errors by which a limit must hold, since the best of many looks is chosen


class Point(NamedTuple):
    steps: int
    mean_return: float  # of the greedy policy
    standard_error: float = 0.0
    weight_norm: float = 0.0
    value_error: float | None = None  # root mean square, where the true values are known


@dataclass(frozen=True)
class Goal:
    objective: str = FINAL
    target: float | None = None
    gamma: float = 1.0
    online_steps: int | None = None  # over which the return earned while learning is counted
    limits: tuple[Limit, ...] = ()
    penalty: float = 0.0  # far more than any return

    def score_of(self, curve: Sequence[Point]) -> float:
        """The one figure by which trials are compared: their best point, or all that was earned while learning."""
        points = curve[-1:] if self.objective == ONLINE else curve
        return max((point.mean_return for point in points), default=-math.inf)

    def is_reached(self, curve: Sequence[Point]) -> bool:
        """By two standard errors, since a search looks often."""
        if self.target is None or not curve or curve[-1].steps + 1 < (self.online_steps or 0):
            return False
        return curve[-1].mean_return - 2 * curve[-1].standard_error >= self.target

    def measured(self, played: Score) -> Score:
        return replace(played, returns=played.discounted) if self.objective == DISCOUNTED else played

    def judged(self, played: Score) -> Score:
        """For choosing. A policy that may break a limit comes after all others, and the further the more it does."""
        measured, breach = self.measured(played), 0.0
        for limit in self.limits if played.episodes else ():
            sums = played.sums_of(limit.key)
            excess = limit.excess(sums.mean_return or 0) + _MARGIN * sums.standard_error
            breach += 1 + excess / (excess + abs(limit.bound) + 1) if excess > 0 else 0
        return (
            replace(measured, returns=[each - self.penalty * breach for each in measured.returns])
            if breach
            else measured
        )

    def for_returns(self, random_returns: list[float]) -> Goal:
        return replace(self, penalty=100 * max([1.0, *map(abs, random_returns)])) if self.limits else self
