"""Keeps a search's records and its best policy: in memory, or in a folder from which it can be resumed."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from advisor.errors import InputError
from advisor.interrupts import uninterrupted
from advisor.storage import checkpoints, trial_log
from advisor.storage.folders import (
    CHECKPOINTS,
    DESIGN_FILE,
    POLICY_FILE,
    REPORT_FILE,
    RESULT_FILE,
    SEARCH_FILE,
    TRIALS_FILE,
    copy_result,
)
from advisor.storage.progress import Progress
from advisor.storage.trial_log import Record, record_of
from advisor.trials.baselines import Comparison
from advisor.trials.design import Design
from advisor.trials.policy import Policy, attributed, load
from advisor.trials.scoring import Score
from advisor.tuning.arena import Arena
from advisor.tuning.choosing import Outcome
from advisor.tuning.entries import Entry, Keeper

_WRITING_SHARE = 0.02  # of the time, for checkpoints that are not yet overdue
_OVERDUE_SECONDS = 120.0
_LEAST_EXTENSION = 0.1  # of the new budget


class Ledger(Keeper):
    def __init__(self, arena: Arena) -> None:
        self.arena, arena.keeper = arena, self
        self.records: list[Record] = []
        self.on_record: Callable[[Record], object] = str
        self.best: Entry | None = None  # as it was when it gave the best validation
        self.notes: list[str] = []

    @property
    def is_concluded(self) -> bool:
        """Whether a folder holds the final result."""
        return False

    def changed(self, entry: Entry) -> None:
        trial = entry.trial
        if trial.best and (self.best is None or trial.peak > self.best.trial.peak):
            self.best = replace(entry, trial=replace(trial, learning=None, memory=None))

    def finished(self, entry: Entry) -> None:
        if entry.trial.steps or entry.failure:
            self._add(record_of(entry, self.arena.budget))

    def conclude(self, outcome: Outcome | None) -> None:
        for entry in self.arena.entries.values():
            self.arena.finish(entry)

    def pause(self) -> list[Record]:
        """The search has stopped short. Return the trials that are left open."""
        self.conclude(None)
        return []

    def _add(self, record: Record) -> None:
        self.records.append(record)
        self.on_record(record)


class FolderLedger(Ledger):
    """Each file is whole at every moment, and a kill between two of them loses only unfinished training."""

    def __init__(self, arena: Arena, folder: Path, progress: Progress) -> None:
        super().__init__(arena)
        self._folder, self._progress = folder, progress
        self._unsaved: dict[int, tuple[Entry, float]] = {}  # with the time since when
        self._on_disk, self._saved_best = set[int](), self.best
        self._began, self._writing_seconds = time.monotonic(), 0.0
        arena.plan.on_decision = self.decided

    @property
    def is_concluded(self) -> bool:
        return self._progress.outcome is not None

    def restore(self) -> None:
        """Begins a new round if the search was finished and its budget has grown, or if no open trial can be read."""
        arena, progress, log = self.arena, self._progress, self._folder / TRIALS_FILE
        self.records, end = trial_log.read(log) if log.exists() else ([], 0)
        entries, spent, has_losses = self._read_entries()
        for entry in entries:
            entry.trial.goal, entry.trial.random_return = arena.goal, arena.task.random_objective
            Ledger.changed(self, arena.admit(entry))
        arena.next_number = max(arena.next_number, progress.next_number)
        arena.champion = next((entry for entry in entries if entry.number == progress.winner), None)
        arena.plan.round, arena.plan.decisions = progress.round, progress.decisions
        arena.stopped_early = progress.stopped_early
        arena.budget.carry_on(progress.spent if self.is_concluded else spent)
        if log.exists():
            os.truncate(log, end)
        for entry in entries:
            if entry.trial.steps and not entry.trial.learning:  # it was finished, but its record is missing
                arena.finish(entry)
        if self.is_concluded and arena.budget.total > progress.budget:
            self._extend()
        elif has_losses and not self.is_concluded:
            self._set_result_aside()  # its policy may be better than any that is left
            if all(entry.finished for entry in entries):
                self._begin_round()
        if not self.is_concluded:
            for name in (DESIGN_FILE, RESULT_FILE, REPORT_FILE):  # they would soon describe another policy
                (self._folder / name).unlink(missing_ok=True)

    def _read_entries(self) -> tuple[list[Entry], list[float], bool]:
        """Also the most seconds and steps that any file says were spent, and whether a checkpoint is lost."""
        entries = {record["number"]: trial_log.entry_of(record) for record in self.records}
        spent = [self._progress.spent, *(record["accounts"]["search_spent"] for record in self.records)]
        lost = []
        for path in (self._folder / CHECKPOINTS).glob("*.npz"):
            if found := checkpoints.read(path, self.arena.task, self.arena.goal):
                entries[found[0].number] = _merged(entries.get(found[0].number), found[0], self._progress.winner)
                self._on_disk.add(found[0].number)
                spent.append(found[1])
            else:
                lost.append(str(path))
        if lost:
            names = ", ".join(lost[:3]) + ", ..." * (len(lost) > 3)
            self.notes.append(
                f"Some training could not go on, its file being damaged or from another release: {names}."
            )
        return [entries[number] for number in sorted(entries)], list(map(max, zip(*spent, strict=True))), bool(lost)

    def earlier_outcome(self) -> Outcome | None:
        if not (data := self._progress.outcome):
            return None
        if not self.arena.champion:
            raise InputError(f"{self._folder / TRIALS_FILE} lacks trial {self._progress.winner}, the winner.")
        score, objective = Score(**data["score"]), Score(**data["objective"])
        comparison = data["rule"] and Comparison(self.arena.goal.measured(score), Score(**data["rule"]))
        rival = data["rival"] and Design(**data["rival"])
        policy = load(self._folder / POLICY_FILE)
        return Outcome(self.arena.champion, policy, score, objective, comparison, data["still_rising"], rival)

    def changed(self, entry: Entry) -> None:
        super().changed(entry)
        self._unsaved[entry.number] = entry, self._unsaved.get(entry.number, (entry, time.monotonic()))[1]

    def finished(self, entry: Entry) -> None:
        self.changed(entry)
        if entry.keeps_policy or (self.best and self.best.number == entry.number):
            self._save(entry.number)  # first, since a resumed search will count on its policy
        super().finished(entry)

    def decided(self) -> None:
        """A decision names trials, so each needs a file first."""
        arena, progress = self.arena, self._progress
        for number in self._unsaved.keys() - self._on_disk:
            self._save(number)
        progress.budget, progress.round, progress.decisions = arena.budget.total, arena.plan.round, arena.plan.decisions
        progress.next_number, progress.stopped_early = arena.next_number, arena.stopped_early
        progress.spent, progress.online_steps = arena.budget.spent, arena.goal.online_steps
        progress.write(self._folder / SEARCH_FILE)

    def catch_up(self) -> None:
        if self.best is not self._saved_best and self.best and self.best.trial.best:
            if self.best.number in self._unsaved:  # so that a resumed search knows this policy too
                self._save(self.best.number)
            self._save_policy(self.best.trial.best)
            self._saved_best = self.best
        for number, (entry, since) in list(self._unsaved.items()):
            now = time.monotonic()
            has_time = self._writing_seconds < _WRITING_SHARE * (now - self._began)
            if entry.finished or now - since > _OVERDUE_SECONDS or (has_time and entry.trial.steps):
                self._save(number)
                self._writing_seconds += time.monotonic() - now

    def conclude(self, outcome: Outcome | None) -> None:
        arena, progress = self.arena, self._progress
        with uninterrupted():
            if progress.outcome is None:
                if outcome:
                    winner, progress.winner = outcome.winner, outcome.winner.number
                    winner.trial.best, winner.keeps_policy = outcome.policy, True
                    self._unsaved.pop(winner.number, None)
                    checkpoints.write(self._path(winner.number), winner, arena.budget.spent, compressed=True)
                    self._save_policy(outcome.policy)
                for number in [number for number, (entry, _) in self._unsaved.items() if not entry.finished]:
                    self._unsaved[number][0].trial.learning = None  # its record is all that a resumed search would need
                    self._save(number)
                progress.outcome = _outcome_data(outcome) if outcome else {}
                self.decided()
            super().conclude(outcome)
            for path in (self._folder / CHECKPOINTS).glob("*.npz"):
                if path != self._path(progress.winner):
                    path.unlink()

    def pause(self) -> list[Record]:
        if self.is_concluded:
            return []
        with uninterrupted():
            latest = self.arena.entries | {number: entry for number, (entry, _) in self._unsaved.items()}
            self.catch_up()
            for number in list(self._unsaved):
                self._save(number)
            self.decided()
        return [record_of(e, self.arena.budget) for e in latest.values() if e.trial.steps and not e.finished]

    def _extend(self) -> None:
        arena = self.arena
        if arena.budget.left < _LEAST_EXTENSION * arena.budget.total:
            raise InputError(
                "That adds too little to the finished search. The budget is the total: raise it by a quarter."
            )
        for entry in arena.entries.values():
            arena.finish(entry)
        if arena.champion and not arena.champion.trial.best:
            arena.champion.trial.best, arena.champion.keeps_policy = load(self._folder / POLICY_FILE), True
            self.changed(arena.admit(arena.champion))
        self._set_result_aside()
        self._begin_round()

    def _set_result_aside(self) -> None:
        copy_result(self._folder, self._folder / f"round-{self._progress.round}")

    def _begin_round(self) -> None:
        self.arena.plan.round, self.arena.stopped_early, self._progress.outcome = self._progress.round + 1, None, None
        self.decided()

    def _add(self, record: Record) -> None:
        trial_log.append(self._folder / TRIALS_FILE, [record])
        super()._add(record)

    def _save(self, number: int) -> None:
        entry, _ = self._unsaved.pop(number)
        if entry.finished and not entry.trial.best:
            self._path(number).unlink(missing_ok=True)
            self._on_disk.discard(number)
        elif not (entry.finished and number == self._progress.winner and self._path(number).exists()):
            checkpoints.write(self._path(number), entry, self.arena.budget.spent)
            self._on_disk.add(number)

    def _save_policy(self, policy: Policy) -> None:
        attributed(policy, self.arena.source).save(self._folder / POLICY_FILE)

    def _path(self, number: int | None) -> Path:
        return self._folder / CHECKPOINTS / f"{number}.npz"


def _merged(logged: Entry | None, saved: Entry, winner: int | None) -> Entry:
    """The log has the last word. A checkpoint may be older, and so hold a policy that the trial later bettered."""
    if logged is None:
        return replace(saved, finished=False)
    if math.isclose(saved.trial.peak, logged.trial.peak):
        logged.keeps_policy, logged.trial.best = saved.keeps_policy, saved.trial.best
        logged.trial = saved.trial if logged.number == winner else logged.trial
    return logged


def _outcome_data(outcome: Outcome) -> dict[str, Any]:
    return {
        "score": asdict(outcome.score),
        "objective": asdict(outcome.objective),
        "rule": outcome.comparison and asdict(outcome.comparison.rule),
        "still_rising": outcome.still_rising,
        "rival": outcome.rival and outcome.rival.to_data(),
    }
