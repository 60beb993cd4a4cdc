"""A search's decisions, as plain data. A resumed search runs its stages from the top, and finds them made."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from advisor.tuning.budget import Budget


@dataclass
class Plan:
    budget: Budget
    round: int = 1
    decisions: dict[str, Any] = field(default_factory=dict)
    on_decision: Callable[[], object] = str

    def decided(self, name: str, decide: Callable[..., Any], *arguments: Any) -> Any:
        if (key := f"{self.round}: {name}") not in self.decisions:
            self.decisions[key] = decide(*arguments)
            self.on_decision()
        return self.decisions[key]

    def earlier(self, name: str, round: int) -> Any:
        return self.decisions.get(f"{round}: {name}")

    def floor(self, name: str, amount: float) -> float:
        """What is left of the budget when a stretch that begins now is over. A larger budget draws it out."""
        total = self.budget.total
        return total * self.decided(f"{name}, floor", lambda: (self.budget.left - amount) / total)
