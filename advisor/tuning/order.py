"""What a user asks of a search."""

from dataclasses import dataclass, field
from pathlib import Path

from advisor.checks import whole_number
from advisor.errors import InputError
from advisor.learners.interface import GAMMA
from advisor.tasks.source import Source
from advisor.trials.goals import DISCOUNTED, Goal
from advisor.tuning.budget import Budget
from advisor.tuning.space import SearchSpace


@dataclass
class Order:
    source: Source
    budget: Budget
    space: SearchSpace = field(default_factory=SearchSpace)
    goal: Goal = field(default_factory=Goal)
    seed: int = 0
    knowledge: str | Path | None = None
    server: str | None = None

    def __post_init__(self) -> None:
        self.seed = whole_number("seed", self.seed, 0)
        if self.knowledge and self.server:
            raise InputError(
                "A server ranks from its own records. Give --knowledge to `advisor serve`, or leave one out."
            )


def goal_for(objective: str, target: float | None, steps: int | None, space: SearchSpace) -> Goal:
    """The discounted return is at the `gamma` that the user has fixed, or at the default."""
    gamma = space.params.get(GAMMA.name, GAMMA.default) if str(objective).lower() == DISCOUNTED else 1.0
    if isinstance(gamma, str) and ".." in gamma:
        raise InputError("The discounted return needs one gamma, not a range.")
    return Goal(str(objective).lower(), target, GAMMA.checked(gamma), steps)
