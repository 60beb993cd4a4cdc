"""The search for the design that earns most while it learns. Every trial takes the same steps, and seeds are many."""

import statistics
from collections.abc import Callable
from dataclasses import replace

import optuna

from advisor.errors import InputError
from advisor.trials.scoring import Score
from advisor.tuning.advice import Advice
from advisor.tuning.arena import Arena, Entry, Stint
from advisor.tuning.choosing import Outcome, conclude, scoring_reserve
from advisor.tuning.search import search
from advisor.tuning.space import SearchSpace

_TRIALS, _FEWEST_TRIALS = 150, 8  # that the budget should afford, and must
_EPISODES, _LEARNER_SECONDS = 500, 5e-6
_SURVIVORS, _FINALISTS, _SEEDS = 3, 4, 10


def online_steps(arena: Arena) -> int:
    """By default, 500 episodes of random play's length, or fewer where the budget is small."""
    affordable = arena.budget.left * arena.lanes / arena.cost(1, _LEARNER_SECONDS)
    if (wanted := arena.goal.online_steps) is None:
        usual = _EPISODES * (arena.task.profile.episode_length or arena.task.horizon)
        return int(
            float(f"{max(1, min(usual, max(affordable / _TRIALS, min(affordable / 20, arena.task.horizon)))):.1g}")
        )
    if arena.cost(wanted * _FEWEST_TRIALS) > arena.budget.left * arena.lanes:
        raise InputError(
            f"The budget cannot afford {_FEWEST_TRIALS} trials of {wanted:,} steps. Allow more, or fewer steps."
        )
    return wanted


def tune_online(
    arena: Arena,
    field: list[Advice],
    space: SearchSpace,
    study: optuna.Study,
    left: Callable[[], float],
    announce: Callable[[str], object],
) -> Outcome | None:
    steps = arena.goal.online_steps or 0
    each = max(left() / 25, 1.5 * arena.cost(steps)) if arena.budget.by_clock else steps

    def repeat(costs: list[tuple[Advice | Entry, float]], stage: str, seeds: int, amount: float) -> list[list[Entry]]:
        """Each design on so many seeds, as far as the amount goes. Return each one's trials, best on average first."""
        groups: list[list[Entry]] = [[] for _ in costs]
        turns, floor, promised = iter(range(seeds * len(costs))), arena.budget.left - amount, 0.0

        def next_stint() -> Stint | None:
            nonlocal promised
            room = arena.budget.left - floor if arena.budget.by_clock else amount - promised
            if (turn := next(turns, None)) is None or (room < each and (turn or stage != "race")):
                return None
            (holder, cost), promised = costs[turn % len(costs)], promised + each
            design = holder.design if isinstance(holder, Advice) else holder.trial.design
            groups[turn % len(costs)].append(arena.enter(design, stage, each, cost))
            return Stint(groups[turn % len(costs)][-1], each, legs=1)

        for entry in arena.run(next_stint):
            arena.finish(entry)
        return sorted((group for group in groups if group), key=_standing, reverse=True)

    announce("racing")
    raced = repeat([(advice, advice.seconds_per_step) for advice in field], "race", 2, 0.3 * left())
    survivors = [group[0] for group in raced[:_SURVIVORS] if group[0].trial.best]
    if not survivors:
        return None
    announce("searching")
    search(arena, study, space, survivors, 0.5 * left(), each, most_trials=int(_TRIALS * 2**arena.widening))
    searched = sorted(([entry] for entry in arena.entries if entry.stage == "search"), key=_standing, reverse=True)
    finalists = [group[0] for group in searched[: _FINALISTS - 1] if group[0].trial.best] + survivors[:1]
    announce("confirming")
    confirmed = repeat([(entry, entry.advice_cost) for entry in finalists], "confirm", _SEEDS, 0.6 * left())
    chosen = next((group[0] for group in confirmed if group[0].trial.best), survivors[0])
    chosen = next((entry for entry in arena.entries if entry.trial.reached_target), chosen)
    announce("scoring")
    stopped, arena.stopped_early = arena.stopped_early, None
    arena.goal = replace(arena.goal, target=None)
    fresh = [entry for group in repeat([(chosen, chosen.advice_cost)], "score", 2 * _SEEDS, left()) for entry in group]
    arena.stopped_early = stopped
    assert chosen.trial.best
    earned = Score([entry.trial.merit for entry in fresh if entry.trial.steps == steps and entry.trial.best])
    return replace(conclude(arena, chosen, chosen.trial.best, scoring_reserve(arena)), objective=earned)


def _standing(group: list[Entry]) -> tuple[float, float]:
    """A design that is too slow to finish its steps comes after those that do."""
    finished = [entry.trial.steps == entry.trial.goal.online_steps for entry in group]
    return statistics.fmean(finished) > 0.5, statistics.fmean(entry.trial.merit for entry in group)
