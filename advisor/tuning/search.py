"""Optuna's search around the designs that survived the race."""

import math
from typing import Any

import optuna
from optuna.trial import TrialState

from advisor.parameters import Span
from advisor.trials.design import Design
from advisor.tuning.arena import Arena
from advisor.tuning.entries import Entry, Stint
from advisor.tuning.space import SearchSpace

_FIRST_LOOK = 0.4  # the share of a trial after which it may be pruned


class _Surroundings:
    """The ranges around the starts of one round."""

    def __init__(self, arena: Arena, study: optuna.Study, space: SearchSpace, starts: list[Entry], round: int) -> None:
        self._study, self._round = study, round
        self._choice = "design" if round == 1 else f"design of round {round}"  # a name cannot change its choices
        self._starts = {f"{entry.trial.design.pair} #{entry.number}": entry for entry in starts}
        self._ranges = {name: space.ranges(e.trial.design, arena.task.profile) for name, e in self._starts.items()}

    def enqueue(self, origin: int | None, design: Design) -> bool:
        for name, start in self._starts.items():
            if start.number == origin:
                inside = {
                    f"{name}.{key}": nearest(span, design.params[key]) for key, span in self._ranges[name].items()
                }
                self._study.enqueue_trial({self._choice: name} | inside)
                return True
        return False

    def ask(self) -> tuple[optuna.Trial, Entry, dict[str, Any]]:
        trial = self._study.ask()
        name = trial.suggest_categorical(self._choice, list(self._starts))
        return (
            trial,
            self._starts[name],
            suggest(trial, f"{name}.", self._starts[name].trial.design, self._ranges[name]),
        )

    def ask_again(self, entry: Entry) -> optuna.Trial | None:
        if not self.enqueue(entry.origin, entry.trial.design):
            return None
        trial = self.ask()[0]
        self.report(trial, entry)
        return trial

    def report(self, trial: optuna.Trial, entry: Entry) -> None:
        if entry.first_look is not None:
            trial.report(entry.first_look, step=self._round - 1)

    def tell(self, trial: optuna.Trial, entry: Entry) -> None:
        if entry.failure or entry.pruned:
            self._study.tell(trial, state=TrialState.FAIL if entry.failure else TrialState.PRUNED)
        else:
            self._study.tell(trial, entry.trial.merit)


def study_so_far(arena: Arena, space: SearchSpace) -> optuna.Study:
    """With the finished trials of a resumed search. Its seed moves on, or it would draw the same ones again."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=(arena.seed + arena.next_number) % 2**32, n_startup_trials=8)
    pruner = optuna.pruners.MedianPruner(n_startup_trials=4)
    study = optuna.create_study(study_name="rl-advisor", direction="maximize", sampler=sampler, pruner=pruner)
    for round in range(1, arena.plan.round + 1):
        starts = [arena.entries[n] for n in arena.plan.earlier("starts", round) or () if n in arena.entries]
        around = _Surroundings(arena, study, space, starts, round)
        for entry in arena.entries.values():
            if (entry.round, entry.stage, entry.finished) == (round, "search", True) and (
                trial := around.ask_again(entry)
            ):
                around.tell(trial, entry)
    return study


def search(
    arena: Arena,
    study: optuna.Study,
    space: SearchSpace,
    survivors: list[Entry],
    amount: float,
    each: float,
    most_trials: float = math.inf,
) -> None:
    """Spend `amount` on trials of at most `each`."""
    if not (starts := arena.chosen("starts", list, survivors)):
        return
    around, earlier = _Surroundings(arena, study, space, starts, arena.plan.round), arena.entered("search")
    asked = {entry: trial for entry in earlier if not entry.finished and (trial := around.ask_again(entry))}
    for start in starts[len(earlier) :]:
        around.enqueue(start.number, start.trial.design)
    budget, floor, count = arena.budget, arena.plan.floor("search", amount), len(earlier)
    unpromised = budget.left - floor - sum(each - entry.spent for entry in asked)
    promoted = list(asked)

    def next_stint() -> Stint | None:
        nonlocal unpromised, count
        if promoted:
            entry = promoted.pop()
            entry.first_look = entry.trial.merit if entry.first_look is None else entry.first_look
            return Stint(entry, max(each - entry.spent, each / 100))
        if (budget.left - floor if budget.by_clock else unpromised) < each or count >= most_trials:
            return None
        unpromised, count = unpromised - each, count + 1
        trial, start, params = around.ask()
        design = start.trial.design.with_params(params)
        if design.objection(arena.task.profile, arena.task.most_steps(*budget.limits(budget.left))):
            design = start.trial.design
        asked[entry := arena.enter(design, "search", each, start.advice_cost, origin=start.number)] = trial
        return Stint(entry, each * _FIRST_LOOK, legs=2)

    def end(entry: Entry) -> None:
        around.tell(asked.pop(entry), entry)
        arena.finish(entry)

    for entry in arena.run(next_stint):
        is_whole = entry.first_look is not None or entry.trial.steps == arena.goal.online_steps
        if not (is_whole or arena.stopped_early or entry.failure):
            entry.first_look = entry.trial.merit
            around.report(asked[entry], entry)
            if not entry.trial.diverged and not asked[entry].should_prune():
                promoted.append(entry)
                continue
            entry.pruned, unpromised = True, unpromised + each * (1 - _FIRST_LOOK)
        end(entry)
    for entry in promoted:
        entry.pruned = True
        end(entry)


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
