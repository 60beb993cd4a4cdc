"""What a search is to make large, and when that is enough."""

from dataclasses import dataclass

import numpy as np

from advisor.checks import whole_number
from advisor.errors import InputError, unknown
from advisor.trials.scoring import Score

FINAL, ONLINE, DISCOUNTED = OBJECTIVES = "final", "online", "discounted"


@dataclass(frozen=True)
class Goal:
    objective: str = FINAL
    target: float | None = None
    gamma: float = 1.0
    online_steps: int | None = None  # over which the return earned while learning is counted

    def __post_init__(self) -> None:
        if self.objective not in OBJECTIVES:
            raise unknown("objective", self.objective, OBJECTIVES)
        if self.target is not None and not (
            isinstance(self.target, int | float | np.number) and abs(self.target) < 1e308
        ):
            raise InputError(f"The target return must be a finite number, not {self.target!r}.")
        if self.online_steps is not None:
            object.__setattr__(self, "online_steps", whole_number("online_steps", self.online_steps, 1))
            if self.objective != ONLINE:
                raise InputError("A number of online steps goes with the objective online.")

    def measured(self, played: Score) -> Score:
        return Score(played.discounted, played.capped, played.steps) if self.objective == DISCOUNTED else played
