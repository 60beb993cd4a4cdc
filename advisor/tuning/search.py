"""Optuna's search around the designs that survived the race."""

import math

import optuna

from advisor.tuning.arena import Arena
from advisor.tuning.entries import Entry, Stint
from advisor.tuning.space import SearchSpace
from advisor.tuning.surroundings import Surroundings, new_study, report_first_look

_FIRST_LOOK = 0.4  # the share of a trial after which it may be pruned


def study_so_far(arena: Arena, space: SearchSpace) -> optuna.Study:
    """With the finished trials of a resumed search."""
    study = new_study(arena.seed)
    for round in range(1, arena.plan.round + 1):
        study.add_trials(_replayed(arena, space, round)[1])
    return study


def _replayed(arena: Arena, space: SearchSpace, round: int) -> tuple[Surroundings, list[optuna.trial.FrozenTrial]]:
    numbers = arena.plan.earlier("starts", round) or ()
    around = Surroundings(arena, space, [arena.entries[number] for number in numbers if number in arena.entries])
    finished = [e for e in arena.entries.values() if (e.round, e.stage, e.finished) == (round, "search", True)]
    return around, [around.tell(trial, entry) for entry in finished if (trial := around.ask_again(entry))]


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
    around, earlier = _replayed(arena, space, arena.plan.round)[0], arena.entered("search")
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
        study.add_trial(around.tell(asked.pop(entry), entry))
        arena.finish(entry)

    for entry in arena.run(next_stint):
        is_whole = entry.first_look is not None or entry.trial.steps == arena.goal.online_steps
        if not (is_whole or arena.stopped_early or entry.failure):
            entry.first_look = entry.trial.merit
            report_first_look(asked[entry], entry)
            if not entry.trial.diverged and not asked[entry].should_prune():
                promoted.append(entry)
                continue
            entry.pruned, unpromised = True, unpromised + each * (1 - _FIRST_LOOK)
        end(entry)
    for entry in promoted:
        entry.pruned = True
        end(entry)
