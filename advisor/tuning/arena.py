"""Keeps the workers busy with trials, accounts for what they spend, and knows when to stop."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from typing import Any

from advisor.tasks.source import Source
from advisor.trials.design import Design
from advisor.trials.goals import ONLINE, Goal
from advisor.trials.scoring import Score
from advisor.trials.task import Task
from advisor.trials.trial import TRIAL, VALIDATION, Trial, derive_seed
from advisor.tuning.budget import Budget
from advisor.tuning.stint import MOST_VALIDATING, run_stint
from advisor.tuning.workers import Workers

_MOST_VALIDATION_STEPS = 60_000
_VALIDATION_SIZE, _VALIDATION_SHARE = 0.004, 0.2  # of the budget for one, and of a stint for all
_COMPILED_STEP_SECONDS = 2e-7
_LONGEST_SECONDS = 15.0  # that a worker is away, where steps are quick
_KEPT_POLICIES = 8
_AGREEING_LEARNERS, _PATIENCE, _MOST_PATIENCE_SECONDS = 3, 0.25, 60.0


@dataclass(eq=False)
class Entry:
    """A trial as the coordinator knows it."""

    number: int
    stage: str
    trial: Trial
    advice_cost: float  # seconds for a step, as the records have it
    spent: float = 0.0
    finished: bool = False
    keeps_policy: bool = False  # however it ranks


@dataclass(frozen=True)
class Stint:
    """A stretch of training in equal legs, each ending in a validation."""

    entry: Entry
    amount: float
    legs: int = 3


class Arena:
    def __init__(
        self,
        workers: Workers,
        source: Source,
        task: Task,
        budget: Budget,
        goal: Goal,
        seed: int,
        on_finish: Callable[[Entry], None],
    ) -> None:
        self.workers, self.source, self.task, self.budget, self.seed = workers, source, task, budget, seed
        self.goal = goal
        self.entries: list[Entry] = []
        self.stopped_early: str | None = None  # why
        self._on_finish, self._holders = on_finish, list[Entry]()
        self._best, self._left_at_best, self._agreeing = -math.inf, budget.left, set[str]()
        affordable = _VALIDATION_SIZE * budget.total / self.cost(1)
        most = _MOST_VALIDATION_STEPS * 2 ** (self.widening / 2)
        # Always the same steps from the same seed, so that policies meet the same episodes.
        self.validation_steps = max(min(affordable, most), 1.5 * task.horizon)

    @property
    def lanes(self) -> int:
        """How many amounts are spent at once for the price of one."""
        return self.workers.count if self.budget.by_clock else 1

    @property
    def widening(self) -> float:
        """How often the budget doubles one that affords ten million steps, and half a minute on two cores."""
        least = max(self.cost(1e7), 60) if self.budget.by_clock else 1e8
        return max(0.0, math.log2(self.budget.total * self.lanes / least))

    def cost(self, steps: float, learner_seconds: float = 0.0) -> float:
        return self.budget.cost(steps, (self.task.step_seconds or _COMPILED_STEP_SECONDS) + learner_seconds)

    def enter(self, design: Design, stage: str, amount: float, seconds_per_step: float) -> Entry:
        """A new trial, whose schedules are planned for `amount`."""
        number = len(self.entries)
        planned = self.goal.online_steps or max(1, int(amount / self.cost(1, seconds_per_step)))
        trial = Trial(design, derive_seed(self.seed, TRIAL, number), planned, self.goal)
        self.entries.append(Entry(number, stage, trial, seconds_per_step))
        return self.entries[-1]

    def run(self, next_stint: Callable[[], Stint | None]) -> Iterator[Entry]:
        """Yield each entry as its stint ends. Under a budget of steps, that is in the order in which they began."""
        running: dict[Future[Any], tuple[Stint, Stint]] = {}

        def start(stint: Stint) -> None:
            longest = max(_LONGEST_SECONDS, self.cost(10 * self.validation_steps))
            pieces = math.ceil(stint.amount / longest - 0.3) if self.budget.by_clock else 1
            piece = replace(stint, amount=stint.amount / max(pieces, 1), legs=math.ceil(stint.legs / max(pieces, 1)))
            running[self._submit(piece)] = (
                piece,
                replace(stint, amount=stint.amount - piece.amount, legs=max(1, stint.legs - piece.legs)),
            )

        while True:
            while len(running) < self.workers.count and not self.stopped_early and (stint := next_stint()):
                start(stint)
            if not running:
                return
            ready = wait(running, return_when=FIRST_COMPLETED).done if self.budget.by_clock else running
            future = next(iter(ready))
            piece, rest = running.pop(future)
            self._take(piece, self.workers.result(future))
            if rest.amount > 0 and not (self.stopped_early or piece.entry.trial.is_over):
                start(rest)
            else:
                yield piece.entry

    def run_all(self, entries: list[Entry], amount: float, legs: int = 3) -> None:
        """Give each entry the same part of `amount`, a stretch of the budget."""
        turns = math.ceil(len(entries) / self.lanes)
        stints = (Stint(entry, amount / turns, legs) for entry in entries)
        for _ in self.run(lambda: next(stints, None)):
            pass

    def finish(self, entry: Entry) -> None:
        """It trains no more. Its best policy stays while it may still win."""
        if not entry.finished:
            trial, entry.finished = entry.trial, True
            trial.learning, trial.memory, trial.latest = None, None, Score([])
            if trial.steps:
                self._on_finish(entry)
            for outranked in self.by_peak()[_KEPT_POLICIES:]:
                if outranked.finished and not outranked.keeps_policy:
                    outranked.trial.best = None

    def by_peak(self) -> list[Entry]:
        """The entries that hold a policy, best first."""
        self._holders = [entry for entry in self._holders if entry.trial.best]
        return sorted(self._holders, key=lambda entry: (entry.trial.peak, entry.trial.merit), reverse=True)

    def _submit(self, stint: Stint) -> Future[Any]:
        one = self.cost(self.validation_steps)
        legs = max(1, min(stint.legs, int(stint.amount * _VALIDATION_SHARE / one)))
        share = 0.0 if self.goal.objective == ONLINE else min(one * legs / stint.amount, MOST_VALIDATING)
        steps, seconds = self.budget.limits(stint.amount)
        arguments = steps, time.time() + seconds, legs, share, self.validation_steps, derive_seed(self.seed, VALIDATION)
        return self.workers.submit(self.source, run_stint, self.task, stint.entry.trial, *arguments)

    def _take(self, stint: Stint, trial: Trial) -> None:
        entry, before = stint.entry, stint.entry.trial
        entry.trial, entry.spent = trial, entry.spent + stint.amount
        self.budget.env_steps += trial.steps + trial.validation_steps - before.steps - before.validation_steps
        if entry not in self._holders:
            self._holders.append(entry)
        if trial.peak > self._best and not math.isclose(trial.peak, self._best):
            self._best, self._left_at_best, self._agreeing = trial.peak, self.budget.left, set()
        if math.isclose(trial.peak, self._best):
            self._agreeing.add(trial.design.learner)
        if trial.reached_target:
            self.stopped_early = "the target return was reached"
        elif self._has_settled():
            self.stopped_early = f"{len(self._agreeing)} learners reached the very same return, and none passed it"

    def _has_settled(self) -> bool:
        patience = min(_PATIENCE * self.budget.total, _MOST_PATIENCE_SECONDS if self.budget.by_clock else math.inf)
        if len(self._agreeing) < _AGREEING_LEARNERS or self.goal.target is not None or self.goal.objective == ONLINE:
            return False
        random = Score(self.task.random_returns)
        learned = random.mean_return is not None and self._best > random.mean_return + random.standard_error
        return learned and self._left_at_best - self.budget.left >= patience
