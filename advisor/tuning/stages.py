"""Race, search and confirm: how the budget is shared out."""

import math
import statistics
from collections.abc import Callable
from dataclasses import replace

import optuna

from advisor.errors import BrokenEnvironmentError
from advisor.learners import LEARNERS
from advisor.trials.goals import ONLINE
from advisor.trials.stability import IMPROVING
from advisor.tuning.advice import Advice, Ranking
from advisor.tuning.arena import Arena
from advisor.tuning.choosing import Outcome, conclude, playoff, scoring_reserve
from advisor.tuning.entries import Entry
from advisor.tuning.online import tune_online
from advisor.tuning.search import search
from advisor.tuning.space import SearchSpace

_ENTRANTS, _MORE_IF_ODD, _MOST_ENTRANTS, _OF_ONE_PAIR = 12, 4, 28, 2
_RECORDED_STEPS = 2**21  # about as many as the quickest designs have
_RACE, _SEARCH, _PLAYOFF = 0.3, 0.5, 0.08  # each a share of what is left when the stage begins
_FEWEST_SEARCH_TRIALS, _MOST_SEARCH_TRIALS = 8, 40  # at full length; the most is for each lane
_SURVIVORS, _STARTS, _FINALISTS = 4, 3, 4
_MOST_NOISE = 0.025  # in comparing two validations, as a share of the gain over random play


def entrants(arena: Arena, ranking: Ranking, space: SearchSpace) -> list[Advice]:
    """As many as the race can train far enough to tell apart. A large budget admits more, and larger networks."""
    ordered = sorted(ranking, key=lambda advice: advice.race_order)
    size = _ENTRANTS + 2 * int(arena.widening) + _MORE_IF_ODD * bool(ranking.oddities)
    pairs = [(each.design.pair, each.params["history"] > 1, each.params["action_repeat"] > 1) for each in ordered]
    # Where the budget goes beyond the records, a third design of one pair yields to a first of another.
    most = _OF_ONE_PAIR if arena.cost(_RECORDED_STEPS) < arena.budget.total else math.inf
    crowded = {id(advice) for place, advice in enumerate(ordered) if pairs[:place].count(pairs[place]) >= most}
    field = sorted(ordered, key=lambda advice: (advice.score is None, id(advice) in crowded))[
        : min(size, _MOST_ENTRANTS)
    ]
    networks = [
        advice for advice in field if "minibatch" in LEARNERS[advice.learner].needs and "net_arch" not in space.params
    ]
    for factor in (2, 4)[: int(arena.widening / 2)]:
        for advice in networks[:2]:
            larger = advice.design.with_params({"net_arch": [factor * width for width in advice.params["net_arch"]]})
            if not larger.objection(
                arena.task.profile, arena.task.most_steps(*arena.budget.limits(arena.budget.total))
            ):
                field.append(replace(advice, design=larger, seconds_per_step=advice.seconds_per_step * factor**2))
    run = statistics.median(
        arena.cost(max(advice.steps_to_learn / 4, 10 * arena.task.horizon), advice.seconds_per_step) for advice in field
    )
    return field[: max(arena.lanes, int(arena.budget.left * arena.lanes * _RACE / run))]


def tune(
    arena: Arena, field: list[Advice], space: SearchSpace, study: optuna.Study, announce: Callable[[str], object]
) -> Outcome | None:
    """None if no trial gave a policy."""
    reserve = scoring_reserve(arena)

    def left() -> float:
        return max(arena.budget.left - reserve, 1e-9)

    if arena.goal.objective == ONLINE:
        return tune_online(arena, field, space, study, left, announce)
    announce("racing")
    affords = left() * _RACE > arena.cost(30 * arena.task.horizon)
    contested = arena.plan.decided("contested", bool, len(field) > arena.lanes or affords)
    survivors = race(arena, field, left() * (_RACE if contested else 1), whole=left())
    if contested and survivors and not arena.stopped_early:
        each, is_worth_it = arena.plan.decided("search trial", _search_trial, arena, field, survivors, left() * _SEARCH)
        if is_worth_it:
            announce("searching")
            starts = list({str(entry.trial.design): entry for entry in reversed(survivors)}.values())
            starts = sorted(starts, key=survivors.index)[:_STARTS]
            arena.plan.decided("searched", search, arena, study, space, starts, left() * _SEARCH, each)
        announce("confirming")
        survivors = confirm(arena, survivors, left() * (1 - _PLAYOFF), each)
    if not arena.by_peak():
        if failures := [entry.failure for entry in arena.entries.values() if entry.failure]:
            raise BrokenEnvironmentError(failures[-1])
        return None
    spent = arena.budget.total - arena.budget.left
    winner, policy, rival = playoff(
        arena, survivors, min(left(), _PLAYOFF * min(arena.budget.total, 2 * spent)) * contested
    )
    announce("scoring")
    still_rising = not arena.stopped_early and winner.trial.stability == IMPROVING
    return replace(conclude(arena, winner, policy, reserve), still_rising=still_rising, rival=rival)


def race(arena: Arena, field: list[Advice], amount: float, whole: float) -> list[Entry]:
    """Successive halving down to a few, best first. Promotion continues a trial."""
    alive = arena.chosen("entrants", _enter_all, arena, field, whole / 2)
    rounds = arena.plan.decided("heats", max, 1, math.ceil(math.log2(len(field) / _SURVIVORS)))
    floor = arena.plan.floor("race", amount)
    for rounds_left in range(rounds, 0, -1):
        arena.run_all(f"heat {rounds_left}", alive, (arena.budget.left - floor) / rounds_left, legs=8)
        kept = arena.chosen(
            f"after heat {rounds_left}", _promoted, alive, max(len(alive) // 2, _SURVIVORS, arena.lanes)
        )
        for entry in alive:
            if entry not in kept:
                arena.finish(entry)
        alive = kept
    return alive


def _promoted(alive: list[Entry], count: int) -> list[Entry]:
    """The ranking is for the whole budget and a heat is short, so its favourite goes on even from behind."""
    ordered = _ordered(alive, {entry: entry.expected for entry in alive})
    favourite = max(ordered, key=lambda entry: entry.expected, default=None)
    return [*ordered[: count - 1], favourite] if favourite in ordered[count:] else ordered[:count]


def _enter_all(arena: Arena, field: list[Advice], amount: float) -> list[Entry]:
    """On as many seeds as fill the lanes. An earlier winner trains on, and also starts again with longer schedules."""
    entries = []
    if champion := arena.champion:
        entries += [arena.carry_on(champion)] if champion.trial.learning else []
        entries.append(arena.enter(champion.trial.design, "race", amount, champion.advice_cost, expected=1.0))
    return entries + [
        arena.enter(advice.design, "race", amount, advice.seconds_per_step, expected=advice.score or 0.0)
        for advice in field * max(1, arena.lanes // len(field))
    ]


def _search_trial(arena: Arena, field: list[Advice], survivors: list[Entry], amount: float) -> tuple[float, bool]:
    """Its length, and whether a search is worth its steps."""
    each = max(
        1.5 * _time_to_learn(arena, survivors[0]),
        arena.cost(field[0].steps_to_learn / 2, field[0].seconds_per_step),  # an early plateau may be a false one
        amount / _MOST_SEARCH_TRIALS,
        arena.cost(max(10 * arena.task.horizon, 6 * arena.validation_steps)),
    )
    affords = amount * arena.lanes / each >= _FEWEST_SEARCH_TRIALS and amount >= each
    return each, affords and not _is_too_noisy(arena, survivors)


def _ordered(entries: list[Entry], expected: dict[Entry, float]) -> list[Entry]:
    """Best first. Within the noise of comparing the best two, the knowledge base decides."""
    alive = sorted((entry for entry in entries if not entry.is_out), key=lambda e: e.trial.merit, reverse=True)
    noise = _noise(alive)
    places = {entry: place / len(alive) for place, entry in enumerate(sorted(alive, key=expected.__getitem__))}
    return sorted(alive, key=lambda entry: (entry.trial.merit + 3 * noise * places[entry], places[entry]), reverse=True)


def _noise(leaders: list[Entry]) -> float:
    return (leaders[0].trial.latest - leaders[1].trial.latest).standard_error if len(leaders) > 1 else 0.0


def _is_too_noisy(arena: Arena, leaders: list[Entry]) -> bool:
    """If so, a search would pick luck, and the steps do more good in training. Not so while nothing has learned."""
    gain, noise = leaders[0].trial.merit - (arena.task.random_objective or 0.0), _noise(leaders)
    return 3 * noise < gain < noise / _MOST_NOISE


def _time_to_learn(arena: Arena, entry: Entry) -> float:
    """What the trial had spent when it first made 95% of its later gain over random play. All, if it made none."""
    curve, random = entry.trial.curve, arena.task.random_objective
    level = statistics.median_high(point.mean_return for point in curve[len(curve) // 2 :]) if curve else -math.inf
    base = random if random is not None else curve[0].mean_return if curve else math.inf
    if level <= base:
        return entry.spent
    steps = next(point.steps for point in curve if point.mean_return >= level - 0.05 * (level - base))
    return entry.spent * steps / max(entry.trial.steps, 1)


def confirm(arena: Arena, survivors: list[Entry], amount: float, each: float) -> list[Entry]:
    """Try the search's best designs on fresh seeds, and train the best of all with what is left. Return those."""
    floor = arena.plan.floor("confirming", amount)
    fresh = arena.chosen("finalists", _enter_finalists, arena, survivors[0], amount)
    # A quick starter may level off low, so the race's best go on beside them.
    finalists = fresh + survivors[: max(1, max(_FINALISTS, arena.lanes) - len(fresh))]
    places: dict[Entry, float] = {entry: -place for place, entry in enumerate(survivors + fresh)}
    if len(finalists) > arena.lanes:
        share, legs = (1 / 2, max(3, min(12, int(amount / each)))) if fresh else (1 / 3, 14)
        arena.run_all("final", finalists, share * amount, legs)
        finalists = _ordered(survivors + fresh, places)[: arena.lanes]
    leaders = arena.chosen("leaders", list, finalists)
    arena.run_all("lead", leaders, arena.budget.left - floor, legs=40)
    return _ordered(leaders, places)


def _enter_finalists(arena: Arena, leader: Entry, amount: float) -> list[Entry]:
    """Starting again is dear, so only designs that passed the race's leader do, unless the budget is large."""
    searched = sorted(arena.entered("search"), key=lambda entry: entry.trial.merit, reverse=True)
    finalists = [
        entry
        for place, entry in enumerate(searched[: _FINALISTS - 1])
        if not (entry.is_out or arena.stopped_early)
        and (entry.trial.merit > leader.trial.merit or place < int(arena.widening))
    ]
    seeds = max(1 + int(arena.widening / 2), arena.lanes // _FINALISTS)
    return [
        arena.enter(entry.trial.design, "confirm", amount, entry.advice_cost, origin=entry.number)
        for entry in finalists * seeds
    ]
