"""The search for the design that earns most while it learns. Every trial takes the same steps, and seeds are many."""

import statistics
from collections.abc import Callable
from dataclasses import replace

import optuna

from advisor.errors import InputError
from advisor.trials.design import Design
from advisor.trials.scoring import Score
from advisor.tuning.advice import Advice
from advisor.tuning.arena import Arena
from advisor.tuning.choosing import Outcome, conclude, scoring_reserve
from advisor.tuning.entries import Entry, Stint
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
        most = max(affordable / _TRIALS, min(affordable / 20, arena.task.horizon))
        return int(float(f"{max(1, min(usual, most)):.1g}"))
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
    each = arena.plan.decided("trial", max, left() / 25, 1.5 * arena.cost(steps)) if arena.budget.by_clock else steps

    announce("racing")
    earlier = [(arena.champion.trial.design, arena.champion.advice_cost)] if arena.champion else []
    designs = earlier + [(advice.design, advice.seconds_per_step) for advice in field]
    raced = _repeat(arena, designs, "race", 2, 0.3 * left(), each)
    if not (survivors := [group[0] for group in raced if group[0].trial.best][:_SURVIVORS]):
        return None
    announce("searching")
    most_trials = int(_TRIALS * 2**arena.widening)
    arena.plan.decided("searched", search, arena, study, space, survivors, 0.5 * left(), each, most_trials)
    searched = sorted(([entry] for entry in arena.entered("search")), key=_standing, reverse=True)
    finalists = [entry for (entry,) in searched[: _FINALISTS - 1] if not entry.is_out] + survivors[:1]
    announce("confirming")
    designs = [(entry.trial.design, entry.advice_cost) for entry in finalists]
    confirmed = [group[0] for group in _repeat(arena, designs, "confirm", _SEEDS, 0.6 * left(), each)]
    on_target = [entry for entry in arena.by_peak() if entry.trial.reached_target]
    candidates = [entry for entry in on_target + confirmed + survivors if entry.trial.best]
    chosen = next(e for e in arena.chosen("winner", list, candidates[:1]) + candidates if e.trial.best)
    announce("scoring")
    policy, goal, stopped = chosen.trial.best, arena.goal, arena.stopped_early
    arena.goal, arena.stopped_early = replace(goal, target=None), None
    fresh = _repeat(arena, [(chosen.trial.design, chosen.advice_cost)], "score", 2 * _SEEDS, left(), each)
    arena.goal, arena.stopped_early = goal, stopped
    earned = Score([e.trial.peak for group in fresh for e in group if e.trial.steps == steps and e.trial.curve])
    assert policy
    return replace(conclude(arena, chosen, policy, scoring_reserve(arena)), objective=earned)


def _repeat(
    arena: Arena, designs: list[tuple[Design, float]], stage: str, seeds: int, amount: float, each: float
) -> list[list[Entry]]:
    """Each design, with its cost, on so many seeds as far as the amount goes. Their trials, best on average first."""
    planned = arena.plan.decided(f"{stage}, designs", list, [(design.to_data(), cost) for design, cost in designs])
    designs, earlier = [(Design(**data), cost) for data, cost in planned], arena.entered(stage)
    groups: list[list[Entry]] = [[] for _ in designs]
    for entry in earlier:
        alike = [group for group, (design, _) in zip(groups, designs, strict=True) if design == entry.trial.design]
        min(alike, key=len).append(entry)
    unfinished, floor = [entry for entry in earlier if not entry.finished], arena.plan.floor(stage, amount)
    turns = iter(range(len(earlier), seeds * len(designs)))
    unpromised = arena.budget.left - floor - each * len(unfinished)

    def next_stint() -> Stint | None:
        if unfinished:
            return Stint(unfinished.pop(), each, legs=1)
        if (turn := next(turns, None)) is None:
            return None
        room = arena.budget.left - floor if arena.budget.by_clock else unpromised - (turn - len(earlier)) * each
        if room < each and (turn or stage != "race"):
            return None
        (design, cost), group = designs[turn % len(designs)], groups[turn % len(designs)]
        group.append(arena.enter(design, stage, each, cost, keeps_policy=not group))
        return Stint(group[-1], each, legs=1)

    def train() -> None:
        for entry in arena.run(next_stint):
            arena.finish(entry)

    arena.plan.decided(f"{stage}, done", train)
    return sorted((group for group in groups if group), key=_standing, reverse=True)


def _standing(group: list[Entry]) -> tuple[float, float]:
    """A design that is too slow to finish its steps comes after those that do."""
    finished = [entry.trial.steps == entry.trial.goal.online_steps for entry in group]
    return statistics.fmean(finished) > 0.5, statistics.fmean(entry.trial.merit for entry in group)
