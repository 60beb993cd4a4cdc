"""Optuna's view of a search: the ranges around its starts, and what was tried in them."""

from typing import Any

import optuna
from optuna.trial import TrialState

from advisor.parameters import Span
from advisor.trials.design import Design
from advisor.tuning.arena import Arena
from advisor.tuning.entries import Entry
from advisor.tuning.space import SearchSpace

_FORGET_EVERY, _BEST_KEPT, _LATEST_KEPT = 150, 25, 75


def new_study(seed: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=8)
    pruner = optuna.pruners.MedianPruner(n_startup_trials=4)
    return optuna.create_study(study_name="rl-advisor", direction="maximize", sampler=sampler, pruner=pruner)


class Surroundings:
    """Each suggestion costs more the more trials it weighs, so a working study holds only the best and the latest."""

    def __init__(self, arena: Arena, space: SearchSpace, starts: list[Entry]) -> None:
        self._starts = {f"{entry.trial.design.pair} #{entry.number}": entry for entry in starts}
        self._ranges = {name: space.ranges(e.trial.design, arena.task.profile) for name, e in self._starts.items()}
        self._seed = arena.seed + arena.next_number  # a resumed search must not draw the same trials again
        self._working, self._told = new_study(self._seed), 0

    def enqueue(self, origin: int | None, design: Design) -> bool:
        for name, start in self._starts.items():
            if start.number == origin:
                inside = {
                    f"{name}.{key}": nearest(span, design.params[key]) for key, span in self._ranges[name].items()
                }
                self._working.enqueue_trial({"design": name} | inside)
                return True
        return False

    def ask(self) -> tuple[optuna.Trial, Entry, dict[str, Any]]:
        trial = self._working.ask()
        name = trial.suggest_categorical("design", list(self._starts))
        start = self._starts[name]
        return trial, start, suggest(trial, f"{name}.", start.trial.design, self._ranges[name])

    def ask_again(self, entry: Entry) -> optuna.Trial | None:
        if not self.enqueue(entry.origin, entry.trial.design):
            return None
        trial = self.ask()[0]
        report_first_look(trial, entry)
        return trial

    def tell(self, trial: optuna.Trial, entry: Entry) -> optuna.trial.FrozenTrial:
        if entry.failure or entry.pruned:
            told = trial.study.tell(trial, state=TrialState.FAIL if entry.failure else TrialState.PRUNED)
        else:
            told = trial.study.tell(trial, entry.trial.merit)
        if trial.study is not self._working:
            self._working.add_trial(told)
        self._told += 1
        if self._told % _FORGET_EVERY == 0:
            self._forget()
        return told

    def _forget(self) -> None:
        trials = self._working.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
        whole = [trial for trial in trials[:-_LATEST_KEPT] if trial.state == TrialState.COMPLETE]
        self._working = new_study(self._seed + self._told)
        self._working.add_trials(
            sorted(whole, key=lambda trial: trial.value or 0)[-_BEST_KEPT:] + trials[-_LATEST_KEPT:]
        )


def report_first_look(trial: optuna.Trial, entry: Entry) -> None:
    """As a finite number, since the pruner takes a median."""
    if entry.first_look is not None:
        trial.report(max(entry.first_look, -1e300), step=0)


def suggest(trial: optuna.Trial, prefix: str, start: Design, ranges: dict[str, Any]) -> dict[str, Any]:
    params = {}
    for key, search in ranges.items():
        if not isinstance(search, Span):
            params[key] = trial.suggest_categorical(prefix + key, search)
        elif isinstance(start.parameters[key].default, int):
            params[key] = trial.suggest_int(prefix + key, int(search.low), int(search.high), log=search.log)
        else:
            params[key] = trial.suggest_float(prefix + key, search.low, search.high, log=search.log)
    return params


def nearest(search: Span | tuple[Any, ...], value: Any) -> Any:
    if isinstance(search, Span):
        return min(max(value, search.low), search.high)
    return value if value in search else min(search, key=lambda choice: abs(choice - value))
