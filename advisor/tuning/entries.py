"""Trials as the coordinator knows them."""

from dataclasses import dataclass

from advisor.trials.trial import Trial


@dataclass(eq=False)
class Entry:
    number: int
    round: int  # a search has one, and one more each time that it is extended
    stage: str
    trial: Trial
    advice_cost: float  # seconds for a step, as the records have it
    expected: float = 0.0  # its score in the ranking
    origin: int | None = None  # the trial that it was searched around, or that it carries on
    spent: float = 0.0
    first_look: float | None = None  # its merit when it could be pruned
    pruned: bool = False
    failure: str | None = None  # how its worker died, time after time
    finished: bool = False
    keeps_policy: bool = False  # however it ranks

    @property
    def is_out(self) -> bool:
        return self.trial.diverged or self.failure is not None


@dataclass(frozen=True)
class Stint:
    """A stretch of training in equal legs, each ending in a validation."""

    entry: Entry
    amount: float
    legs: int = 3


class Keeper:
    """Is told what must outlast the process. This one keeps nothing."""

    def changed(self, entry: Entry) -> None:
        """It is new, has trained, or has given up its policy."""

    def finished(self, entry: Entry) -> None:
        """It trains no more."""

    def decided(self) -> None:
        """The plan has a new item."""

    def catch_up(self) -> None:
        """Every worker is busy, so there is time to write."""
