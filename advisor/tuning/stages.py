"""Race, search, confirm and score: how the budget is shared out."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass

import optuna

from advisor.trials.scoring import Score, score
from advisor.trials.trial import PLAYOFF, SCORING, derive_seed
from advisor.tuning.advice import Advice
from advisor.tuning.arena import Arena, Entry
from advisor.tuning.search import search
from advisor.tuning.space import SearchSpace

MOST_ENTRANTS = 8
_RACE, _SEARCH, _PLAYOFF = 0.3, 0.6, 0.12  # each a share of what is left when the stage begins
_FEWEST_SEARCH_TRIALS, _MOST_SEARCH_TRIALS = 8, 40  # at full length, for each lane
_PLAYOFF_POLICIES, _PLAYOFF_EPISODES = 4, 2_000
_SCORE_EPISODES = 500


@dataclass(frozen=True)
class Outcome:
    winner: Entry
    score: Score
    still_rising: bool


def entrants(arena: Arena, ranking: list[Advice]) -> list[Advice]:
    """As many as the race can train far enough to tell apart."""
    field = sorted(ranking, key=lambda advice: advice.race_order)[:MOST_ENTRANTS]
    run = statistics.median(
        arena.cost(max(advice.steps_to_learn / 4, 10 * arena.task.horizon), advice.seconds_per_step) for advice in field
    )
    return field[: max(arena.lanes, int(arena.budget.left * arena.lanes * _RACE / run))]


def tune(
    arena: Arena, field: list[Advice], space: SearchSpace, study: optuna.Study, announce: Callable[[str], object]
) -> Outcome | None:
    """None if no trial gave a policy."""
    budget = arena.budget
    reserve = _scoring_reserve(arena)

    def left() -> float:
        return max(budget.left - reserve, 1e-9)

    announce("racing")
    contested = len(field) > arena.lanes or left() * _RACE > arena.cost(30 * arena.task.horizon)
    survivors = _race(arena, field, left() * (_RACE if contested else 1), whole=left())
    if contested and survivors:
        amount = left() * _SEARCH
        each = max(
            1.5 * _time_to_learn(arena, survivors[0]), amount / _MOST_SEARCH_TRIALS, arena.cost(10 * arena.task.horizon)
        )
        if amount * arena.lanes / each >= _FEWEST_SEARCH_TRIALS:
            announce("searching")
            search(arena, study, space, survivors, amount, each)
        announce("confirming")
        _confirm(arena, survivors, left() * (1 - _PLAYOFF), each)
    for entry in arena.entries:
        arena.finish(entry)
    if not arena.by_peak():
        return None
    winner = _playoff(arena, left()) if contested else arena.by_peak()[0]
    announce("scoring")
    arguments = (
        derive_seed(arena.seed, SCORING),
        _SCORE_EPISODES,
        *budget.limits(max(budget.left, reserve * budget.by_clock)),
    )
    final = arena.workers.call(arena.source, score, arena.task, winner.trial.best, *arguments)
    budget.env_steps += final.steps
    return Outcome(winner, final, _time_to_learn(arena, winner) > 0.7 * winner.spent)


def _scoring_reserve(arena: Arena) -> float:
    """Enough for a good interval where steps are cheap, and for a few episodes where they are dear."""
    episode, total = arena.budget.cost(arena.task.horizon, arena.task.profile.step_seconds), arena.budget.total
    return max(min(300 * episode, 0.07 * total), min(4 * episode, 0.3 * total))


def _race(arena: Arena, field: list[Advice], amount: float, whole: float) -> list[Entry]:
    """Successive halving down to two or three, best first. Promotion continues a trial."""
    rounds = max(1, math.ceil(math.log2(len(field) / 3)))
    alive = [arena.enter(advice.design, "race", whole / 2, advice.seconds_per_step) for advice in field]
    floor = arena.budget.left - amount
    for rounds_left in range(rounds, 0, -1):
        arena.run_all(alive, max(arena.budget.left - floor, 1e-9) / rounds_left)
        alive.sort(key=lambda entry: entry.trial.merit, reverse=True)
        kept = [entry for entry in alive if not entry.trial.diverged][
            : max(len(alive) // 2, 3 if rounds_left > 1 else 2)
        ]
        for entry in alive:
            if entry not in kept:
                arena.finish(entry)
        alive = kept
        if not alive:
            break
    return alive


def _time_to_learn(arena: Arena, entry: Entry) -> float:
    """What the trial had spent when it first made 95% of its gain over random play. All of it, if it made none."""
    trial, random = entry.trial, arena.task.random_returns
    base = statistics.fmean(random) if random else trial.curve[0].mean_return if trial.curve else math.inf
    if trial.peak <= base:
        return entry.spent
    steps = next(point.steps for point in trial.curve if point.mean_return >= trial.peak - 0.05 * (trial.peak - base))
    return entry.spent * steps / max(trial.steps, 1)


def _confirm(arena: Arena, survivors: list[Entry], amount: float, each: float) -> None:
    """Try the search's best designs on fresh seeds, and train the best of all with what is left."""
    floor = arena.budget.left - amount
    searched = sorted((e for e in arena.entries if e.stage == "search"), key=lambda e: e.trial.merit, reverse=True)
    finalists = [entry for entry in searched[: max(4, arena.lanes)] if not entry.trial.diverged]
    fresh = [arena.enter(entry.trial.design, "confirm", amount, entry.advice_cost) for entry in finalists]
    if fresh:
        arena.run_all(fresh, amount / 2, legs=max(3, min(12, int(amount / each))))
    alive = sorted((e for e in survivors + fresh if not e.trial.diverged), key=lambda e: e.trial.merit, reverse=True)
    if alive and arena.budget.left > floor:
        arena.run_all(alive[: arena.lanes], arena.budget.left - floor, legs=12)


def _playoff(arena: Arena, amount: float) -> Entry:
    """A peak among many validations is partly luck, so the best policies play again on new episodes."""
    episode = arena.cost(arena.task.horizon)
    rivals = arena.by_peak()[: max(1, min(_PLAYOFF_POLICIES, int(amount * arena.lanes / (10 * episode))))]
    if len(rivals) == 1:
        return rivals[0]
    limits = arena.budget.limits(amount / math.ceil(len(rivals) / arena.lanes))
    arguments = derive_seed(arena.seed, PLAYOFF), _PLAYOFF_EPISODES, *limits, False
    futures = [arena.workers.submit(arena.source, score, arena.task, entry.trial.best, *arguments) for entry in rivals]
    scores: list[Score] = [arena.workers.result(future) for future in futures]
    arena.budget.env_steps += sum(played.steps for played in scores)
    means = [-math.inf if played.mean_return is None else played.mean_return for played in scores]
    return rivals[means.index(max(means))]
