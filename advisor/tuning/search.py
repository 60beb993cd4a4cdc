"""Optuna's search around the designs that survived the race."""

import math
from typing import Any

import optuna

from advisor.parameters import Span
from advisor.trials.design import Design
from advisor.tuning.arena import Arena, Entry, Stint
from advisor.tuning.space import SearchSpace

_FIRST_LOOK = 0.4  # the share of a trial after which it may be pruned


def new_study(seed: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=8)
    pruner = optuna.pruners.MedianPruner(n_startup_trials=4)
    return optuna.create_study(study_name="rl-advisor", direction="maximize", sampler=sampler, pruner=pruner)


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
    starts = {f"{entry.trial.design.pair} #{entry.number}": entry for entry in survivors}
    ranges = {name: space.ranges(entry.trial.design, arena.task.profile) for name, entry in starts.items()}
    for name, entry in starts.items():
        own = {key: entry.trial.design.params[key] for key in ranges[name]}
        inside = {f"{name}.{key}": _nearest(ranges[name][key], value) for key, value in own.items()}
        study.enqueue_trial({"design": name} | inside)
    floor, promised = arena.budget.left - amount, 0.0
    asked: dict[Entry, optuna.Trial] = {}
    promoted: list[Entry] = []

    def next_stint() -> Stint | None:
        nonlocal promised
        if promoted:
            return Stint(promoted.pop(), each * (1 - _FIRST_LOOK))
        if (arena.budget.left - floor if arena.budget.by_clock else amount - promised) < each or len(
            asked
        ) >= most_trials:
            return None
        promised += each
        trial = study.ask()
        name = trial.suggest_categorical("design", list(starts))
        design = _suggest(trial, name, starts[name].trial.design, ranges[name], arena)
        entry = arena.enter(design, "search", each, starts[name].advice_cost)
        asked[entry] = trial
        return Stint(entry, each * _FIRST_LOOK, legs=2)

    for entry in arena.run(next_stint):
        trial, merit = asked[entry], entry.trial.merit
        is_whole = entry.spent > each * (1 + _FIRST_LOOK) / 2 or entry.trial.steps == arena.goal.online_steps
        if is_whole or arena.stopped_early:
            study.tell(trial, merit)
        else:
            trial.report(merit, step=0)
            if not entry.trial.diverged and not trial.should_prune():
                promoted.append(entry)
                continue
            promised -= each * (1 - _FIRST_LOOK)
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        arena.finish(entry)
    for entry in promoted:
        study.tell(asked[entry], state=optuna.trial.TrialState.PRUNED)


def _suggest(trial: optuna.Trial, name: str, start: Design, ranges: dict[str, Any], arena: Arena) -> Design:
    params = {}
    for key, search in ranges.items():
        if not isinstance(search, Span):
            params[key] = trial.suggest_categorical(f"{name}.{key}", search)
        elif isinstance(start.parameters[key].default, int):
            params[key] = trial.suggest_int(f"{name}.{key}", int(search.low), int(search.high), log=search.log)
        else:
            params[key] = trial.suggest_float(f"{name}.{key}", search.low, search.high, log=search.log)
    design = start.with_params(params)
    return (
        start
        if design.objection(arena.task.profile, arena.task.most_steps(*arena.budget.limits(arena.budget.left)))
        else design
    )


def _nearest(search: Span | tuple[Any, ...], value: Any) -> Any:
    if isinstance(search, Span):
        return min(max(value, search.low), search.high)
    return value if value in search else min(search, key=lambda choice: abs(choice - value))
