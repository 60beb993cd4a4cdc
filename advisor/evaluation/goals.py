"""What a search is to make large, and when that is enough."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from advisor.evaluation.scoring import Score

FINAL, ONLINE, DISCOUNTED = OBJECTIVES = "final", "online", "discounted"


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
        return Score(played.discounted, played.capped, played.steps) if self.objective == DISCOUNTED else played
