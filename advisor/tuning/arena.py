"""Keeps the workers busy with trials, accounts for what they spend, and knows when to stop."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from copy import deepcopy
from dataclasses import replace
from typing import Any

from advisor.errors import BrokenEnvironmentError
from advisor.interrupts import uninterrupted
from advisor.tasks.source import Source
from advisor.trials.design import Design
from advisor.trials.goals import ONLINE, Goal
from advisor.trials.scoring import Score
from advisor.trials.task import Task
from advisor.trials.trial import TRIAL, VALIDATION, Trial, derive_seed
from advisor.tuning.budget import Budget
from advisor.tuning.entries import Entry, Keeper, Stint
from advisor.tuning.plan import Plan
from advisor.tuning.stint import MOST_VALIDATING, Snapshot, Travelling, run_stint
from advisor.tuning.workers import CrashError, Workers

_MOST_VALIDATION_STEPS = 60_000
_VALIDATION_SIZE, _VALIDATION_SHARE = 0.004, 0.2  # of the budget for one, and of a stint for all
_COMPILED_STEP_SECONDS = 2e-7
_LONGEST_SECONDS = 15.0  # that a worker is away, where steps are quick
_LOOK_SECONDS = 1.0
_KEPT_POLICIES = 8
_MOST_FAILURES_IN_A_ROW = 3
_AGREEING_LEARNERS, _PATIENCE, _MOST_PATIENCE_SECONDS = 3, 0.25, 60.0


class Arena:
    def __init__(self, workers: Workers, source: Source, task: Task, budget: Budget, goal: Goal, seed: int) -> None:
        self.workers, self.source, self.task, self.budget, self.seed = workers, source, task, budget, seed
        self.goal, self.keeper, self.plan = goal, Keeper(), Plan(budget)
        self.entries: dict[int, Entry] = {}
        self.next_number = 0
        self.champion: Entry | None = None  # of the round before
        self.stopped_early: str | None = None  # why
        self._holders, self._failures_in_a_row = list[Entry](), 0
        self._running: dict[Future[Any], tuple[Stint, Stint]] = {}  # each piece, and the rest of its stint
        self._away: dict[int, Stint] = {}  # by the seed of its trial
        self._best, self._left_at_best, self._agreeing = -math.inf, -math.inf, set[str]()
        affordable = _VALIDATION_SIZE * budget.total / self.cost(1)
        most = _MOST_VALIDATION_STEPS * 2 ** (self.widening / 2)
        # Always the same steps from the same seed, so that policies meet the same episodes.
        self.validation_steps = max(min(affordable, most), 1.5 * task.horizon)
        workers.on_post = self._keep_snapshot

    @property
    def lanes(self) -> int:
        """How many amounts are spent at once for the price of one."""
        return self.workers.present if self.budget.by_clock else 1

    @property
    def widening(self) -> float:
        """How often the budget doubles one that affords ten million steps, and half a minute on two cores."""
        least = max(self.cost(1e7), 60) if self.budget.by_clock else 1e8
        return max(0.0, math.log2(self.budget.total * self.lanes / least))

    def cost(self, steps: float, learner_seconds: float = 0.0) -> float:
        return self.budget.cost(steps, (self.task.step_seconds or _COMPILED_STEP_SECONDS) + learner_seconds)

    def enter(self, design: Design, stage: str, amount: float, seconds_per_step: float, **more: Any) -> Entry:
        """A new trial, whose schedules are planned for `amount`."""
        planned = self.goal.online_steps or max(1, int(amount / self.cost(1, seconds_per_step)))
        trial = Trial(design, derive_seed(self.seed, TRIAL, self.next_number), planned, self.goal)
        entry = self.admit(Entry(self.next_number, self.plan.round, stage, trial, seconds_per_step, **more))
        self.keeper.changed(entry)
        return entry

    def carry_on(self, earlier: Entry) -> Entry:
        """A new trial that starts where a finished one ended."""
        entry = Entry(
            self.next_number, self.plan.round, "race", deepcopy(earlier.trial), earlier.advice_cost, 1.0, earlier.number
        )
        entry.spent = earlier.spent
        self.keeper.changed(self.admit(entry))
        return entry

    def admit(self, entry: Entry) -> Entry:
        self.entries[entry.number], self.next_number = entry, max(self.next_number, entry.number + 1)
        self._holders += [entry] * bool(entry.trial.best and entry not in self._holders)
        return entry

    def entered(self, stage: str) -> list[Entry]:
        return [entry for entry in self.entries.values() if (entry.round, entry.stage) == (self.plan.round, stage)]

    def chosen(self, name: str, choose: Callable[..., list[Entry]], *arguments: Any) -> list[Entry]:
        """A decision on entries."""
        numbers = self.plan.decided(name, lambda: [entry.number for entry in choose(*arguments)])
        return [self.entries[number] for number in numbers if number in self.entries]

    def run(self, next_stint: Callable[[], Stint | None]) -> Iterator[Entry]:
        """Yield each entry as its stint ends. Under a budget of steps, that is in the order in which they began."""
        looked = -math.inf
        while True:
            at_once = self.lanes if self.budget.by_clock else self.workers.count
            while len(self._running) < at_once and not self.stopped_early and (stint := next_stint()):
                self._start(stint)
            if not self._running:
                return
            awaited = list(self._running) if self.budget.by_clock else [next(iter(self._running))]
            if not any(future.done() for future in awaited) or time.monotonic() - looked > _LOOK_SECONDS:
                self.workers.deliver_posts()
                self.keeper.catch_up()
                looked = time.monotonic()
            if done := wait(awaited, _LOOK_SECONDS, FIRST_COMPLETED).done:
                piece, rest = self._running.pop(future := next(each for each in awaited if each in done))
                self._take(piece, future)
                is_over = self.stopped_early or piece.entry.is_out or piece.entry.trial.is_over
                if rest.amount > 0 and self.budget.left > 0 and not is_over:
                    self._start(rest)
                else:
                    yield piece.entry

    def run_all(self, name: str, entries: list[Entry], amount: float, legs: int = 3) -> None:
        """Give each entry the same part of `amount`, a stretch of the budget. Once resumed, those behind catch up."""
        before = dict(self.plan.decided(f"{name}, spent", lambda: [(entry.number, entry.spent) for entry in entries]))
        given = {entry: entry.spent - before.get(entry.number, 0) for entry in entries if not entry.finished}

        def train() -> None:
            if given and (left := self.budget.left - self.plan.floor(name, amount)) > 0:
                room = left * len(given) / math.ceil(len(given) / self.lanes)
                level = (room + sum(given.values())) / len(given)
                due = {entry: level - had for entry, had in given.items() if had < 0.95 * level}
                scale = min(1.0, room / (sum(due.values()) or 1))
                stints = (Stint(entry, min(left, scale * owed), legs) for entry, owed in due.items())
                for _ in self.run(lambda: next(stints, None)):
                    pass

        self.plan.decided(f"{name}, done", train)

    def finish(self, entry: Entry) -> None:
        """It trains no more. Its best policy stays while it may still win."""
        if not entry.finished:
            with uninterrupted():
                trial, entry.finished = entry.trial, True
                if entry is not self.champion:
                    trial.learning, trial.memory, trial.latest = None, None, Score([])
                self.keeper.finished(entry)
            ended = [holder for holder in self._holders if holder.finished and holder.trial.best]
            for outranked in sorted(ended, key=_standing, reverse=True)[_KEPT_POLICIES:]:
                if not outranked.keeps_policy:
                    self._holders.remove(outranked)
                    outranked.trial.best = None
                    self.keeper.changed(outranked)

    def by_peak(self) -> list[Entry]:
        """The entries that hold a policy, best first."""
        return sorted((entry for entry in self._holders if entry.trial.best), key=_standing, reverse=True)

    def _start(self, stint: Stint) -> None:
        longest = max(_LONGEST_SECONDS, self.cost(10 * self.validation_steps))
        pieces = max(1, math.ceil(stint.amount / longest - 0.3)) if self.budget.by_clock else 1
        piece = replace(stint, amount=stint.amount / pieces, legs=math.ceil(stint.legs / pieces))
        rest = replace(stint, amount=stint.amount - piece.amount, legs=max(1, stint.legs - piece.legs))
        one = self.cost(self.validation_steps)
        legs = max(1, min(piece.legs, int(piece.amount * _VALIDATION_SHARE / one)))
        share = 0.0 if self.goal.objective == ONLINE else min(one * legs / piece.amount, MOST_VALIDATING)
        allowance = Travelling(*self.budget.limits(piece.amount))
        arguments = allowance, legs, share, self.validation_steps, derive_seed(self.seed, VALIDATION)
        trial = stint.entry.trial if self.workers.are_elsewhere else deepcopy(stint.entry.trial)  # it may be cut short
        self._away[trial.seed] = piece
        self._running[self.workers.submit(self.source, run_stint, self.task, trial, *arguments)] = piece, rest

    def _keep_snapshot(self, snapshot: Snapshot) -> None:
        piece = self._away.get(snapshot.trial.seed)
        if piece and piece.entry.trial.steps < snapshot.trial.steps:
            spent = piece.entry.spent + piece.amount * snapshot.share_done
            self.keeper.changed(replace(piece.entry, trial=snapshot.trial, spent=spent))
            self.keeper.catch_up()

    def _take(self, stint: Stint, future: Future[Any]) -> None:
        entry, before = stint.entry, stint.entry.trial
        del self._away[before.seed]
        try:
            trial: Trial = self.workers.result(future)
        except CrashError as error:
            entry.failure, self._failures_in_a_row = str(error), self._failures_in_a_row + 1
            self.finish(entry)
            if self._failures_in_a_row == _MOST_FAILURES_IN_A_ROW:
                raise BrokenEnvironmentError(str(error)) from None
            return
        entry.trial, entry.spent, self._failures_in_a_row = trial, entry.spent + stint.amount, 0
        self.budget.env_steps += trial.steps + trial.validation_steps - before.steps - before.validation_steps
        self.keeper.changed(entry)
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
        random = Score(self.task.random_objectives)
        learned = random.mean_return is not None and self._best > random.mean_return + random.standard_error
        return learned and self._left_at_best - self.budget.left >= patience


def _standing(entry: Entry) -> tuple[float, float]:
    return entry.trial.peak, entry.trial.merit
