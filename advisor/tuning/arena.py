"""Keeps the workers busy with trials, and accounts for what they spend."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from copy import copy
from dataclasses import dataclass
from typing import Any

from advisor.tasks.source import Source
from advisor.trials.design import Design
from advisor.trials.task import Bench, Task
from advisor.trials.trial import TRIAL, VALIDATION, Trial, derive_seed
from advisor.tuning.budget import Budget
from advisor.tuning.workers import Workers
from metafeatures import Allowance

_VALIDATION_EPISODES = 200
_VALIDATION_SHARE = 0.15
_COMPILED_STEP_SECONDS = 2e-7


@dataclass(eq=False)
class Entry:
    """A trial as the coordinator knows it."""

    number: int
    stage: str
    trial: Trial
    advice_cost: float  # seconds for a step, as the records have it
    spent: float = 0.0
    finished: bool = False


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
        seed: int,
        on_finish: Callable[[Entry], None],
    ) -> None:
        self.workers, self.source, self.task, self.budget, self.seed = workers, source, task, budget, seed
        self.entries: list[Entry] = []
        self._on_finish = on_finish

    @property
    def lanes(self) -> int:
        """How many amounts are spent at once for the price of one."""
        return self.workers.count if self.budget.by_clock else 1

    def cost(self, steps: float, learner_seconds: float = 0.0) -> float:
        return self.budget.cost(steps, (self.task.step_seconds or _COMPILED_STEP_SECONDS) + learner_seconds)

    def enter(self, design: Design, stage: str, amount: float, seconds_per_step: float) -> Entry:
        """A new trial, whose schedules are planned for `amount`."""
        number = len(self.entries)
        planned = max(1, int(amount / self.cost(1, seconds_per_step)))
        trial = Trial(design, derive_seed(self.seed, TRIAL, number), planned)
        self.entries.append(Entry(number, stage, trial, seconds_per_step))
        return self.entries[-1]

    def run(self, next_stint: Callable[[], Stint | None]) -> Iterator[Entry]:
        """Yield each entry as its stint ends. Under a budget of steps, that is in the order in which they began."""
        running: dict[Future[Any], Stint] = {}
        while True:
            while len(running) < self.workers.count and (stint := next_stint()):
                running[self._submit(stint)] = stint
            if not running:
                return
            ready = wait(running, return_when=FIRST_COMPLETED).done if self.budget.by_clock else running
            future = next(iter(ready))
            stint = running.pop(future)
            entry, before = stint.entry, self._steps_of(stint.entry)
            entry.trial = self.workers.result(future)
            entry.spent += stint.amount
            self.budget.env_steps += self._steps_of(entry) - before
            yield entry

    def run_all(self, entries: list[Entry], amount: float, legs: int = 3) -> None:
        """Give each entry the same part of `amount`, a stretch of the budget."""
        turns = math.ceil(len(entries) / self.lanes)
        stints = (Stint(entry, amount / turns, legs) for entry in entries)
        for _ in self.run(lambda: next(stints, None)):
            pass

    def finish(self, entry: Entry) -> None:
        """It trains no more. Its best policy stays while it may still win."""
        if not entry.finished:
            entry.finished, entry.trial.learning, entry.trial.memory = True, None, None
            if entry.trial.steps:
                self._on_finish(entry)
            for outranked in self.by_peak()[8:]:
                outranked.trial.best = None if outranked.finished else outranked.trial.best

    def by_peak(self) -> list[Entry]:
        """The entries that hold a policy, best first."""
        holders = [entry for entry in self.entries if entry.trial.best]
        return sorted(holders, key=lambda entry: (entry.trial.peak, entry.trial.merit), reverse=True)

    def _submit(self, stint: Stint) -> Future[Any]:
        episode = self.cost(self.task.horizon) * 1.5
        legs = max(1, min(stint.legs, int(stint.amount / (5 * episode))))
        share = min(max(_VALIDATION_SHARE, episode * legs / stint.amount), 0.4)
        steps, seconds = self.budget.limits(stint.amount)
        arguments = steps, time.time() + seconds, legs, share, derive_seed(self.seed, VALIDATION)
        return self.workers.submit(self.source, _run_stint, self.task, stint.entry.trial, *arguments)

    @staticmethod
    def _steps_of(entry: Entry) -> int:
        return entry.trial.steps + entry.trial.validation_steps


def _run_stint(
    bench: Bench, task: Task, trial: Trial, steps: float, deadline: float, legs: int, validation_share: float, seed: int
) -> Trial:
    trial = copy(trial)  # in one process too, the coordinator's trial must not change until the stint is over
    allowance = Allowance(steps, deadline - time.time())  # the journey here, and opening the environment, count too
    for legs_left in range(legs, 0, -1):
        leg = allowance.share(1 / legs_left)
        trial.train(bench, task, leg.share(1 - validation_share))
        if trial.diverged:
            break
        if trial.steps:
            trial.validate(bench, task, trial.policy(task), seed, _VALIDATION_EPISODES, leg)
    return trial
