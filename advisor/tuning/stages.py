"""The stages of a search for the best final policy: race, explore, search, confirm, and extend the leaders."""

import math
from dataclasses import replace

from advisor.learners import LEARNERS
from advisor.tuning.amounts import early_stop, left, training_limit, validation_steps
from advisor.tuning.events import CONFIRM, EXPLORE, EXTEND, RACE, SEARCH, BeginStage, Candidate
from advisor.tuning.forecasts import by_promise, has_learned, noise, ordered, time_to_learn
from advisor.tuning.state import State, TrialState, standing

_WORTH_EXTENDING = 0.05  # of the budget


def next_stage(state: State) -> BeginStage | None:
    """None when the training is over."""
    if not state.stages:
        return _first_rung(state)
    if early_stop(state) or not state.open:
        return None
    stage = state.stage
    if stage.name == RACE and stage.rungs_left > 1:
        return _rung(state, _promoted(state), (), stage.until, stage.rungs_left - 1)
    if stage.name in (RACE, EXPLORE):
        survivors = _promoted(state)
        return _explore(state, survivors) or _search(state, survivors) or _confirm(state, survivors)
    if stage.name == SEARCH:
        return _confirm(state, [state.open[number] for number in stage.waiting if number in state.open])
    # Of two finalists that cannot be told apart, the one that did better in the race leads.
    finalists = [state.open[number] for number in stage.waiting if number in state.open]
    finalists += [trial for trial in state.members if trial not in finalists]
    if any(has_learned(state, trial) for trial in finalists):
        places = [-float(place) for place in range(len(finalists))]
        finalists = ordered(state, finalists, places, [trial.score for trial in finalists])
    return _extend(state, finalists)


def incumbent_again(state: State) -> list[Candidate]:
    """In a further round, the winner starts again with longer schedules."""
    if not state.incumbent:
        return []
    winner = state.trials[state.incumbent[0]]
    return [replace(winner.candidate, prior=1.0, origin=None, continues=False)]


def _first_rung(state: State) -> BeginStage:
    """On as many seeds as fill the workers. The winner of the round before also trains on."""
    candidates = incumbent_again(state) + list(state.candidates) * max(1, state.parallel // len(state.candidates))
    if state.incumbent and state.trials[state.incumbent[0]].has_checkpoint:
        candidates.insert(0, replace(candidates[0], origin=state.incumbent[0], continues=True))
    share = state.rules.race_share
    if len(candidates) <= state.parallel and left(state) * share < state.cost(30 * state.task.horizon):
        share = 1.0  # there is nothing to choose between, and no steps to choose with
    rungs = max(1, math.ceil(math.log2(len(candidates) / state.rules.survivors)))
    return _rung(state, [], tuple(candidates), state.used + share * left(state), rungs)


def _rung(
    state: State, members: list[TrialState], candidates: tuple[Candidate, ...], until: float, rungs_left: int
) -> BeginStage:
    amount = _each(state, (until - state.used) / rungs_left, len(members) + len(candidates))
    return BeginStage(RACE, amount, state.rules.race_points, _numbers(members), candidates, (), until, rungs_left)


def _promoted(state: State) -> list[TrialState]:
    count = max(len(state.members) // 2, state.rules.survivors, state.parallel)
    ranked = by_promise(state, list(state.open.values()))
    favourite = max(ranked, key=lambda trial: trial.candidate.prior, default=None)
    if state.rules.promotes_favourite and favourite in ranked[count:]:
        return [*ranked[: count - 1], favourite]
    return ranked[:count]


def _explore(state: State, survivors: list[TrialState]) -> BeginStage | None:
    """None once something has learned, or enough other kinds have been tried."""
    rules, tried = state.rules, len(state.of_stage(EXPLORE))
    fresh = state.reserves[tried : tried + max(1, state.parallel - 1)]
    rounds = sum(stage.name == EXPLORE for stage in state.stages)
    if (
        not (survivors and fresh)
        or rounds == rules.explore_rounds
        or any(has_learned(state, each, rules.promising_errors) for each in survivors)
    ):
        return None
    amount = _each(state, rules.explore_share * left(state), 1 + len(fresh))
    return BeginStage(EXPLORE, amount, rules.race_points, _numbers(survivors[:1]), fresh, _numbers(survivors))


def _search(state: State, survivors: list[TrialState]) -> BeginStage | None:
    """None where the steps do more good in training."""
    if not survivors:
        return None
    rules, amount, favourite = state.rules, state.rules.search_share * left(state), state.candidates[0]
    each = max(
        rules.search_length * time_to_learn(state, survivors[0]),
        state.cost(favourite.steps_to_learn / 2, favourite.seconds_per_step),  # an early plateau may be a false one
        amount / rules.most_search_trials,
        state.cost(max(10 * state.task.horizon, 6 * validation_steps(state))),
    )
    gain, error = survivors[0].score - (state.task.random_objective or 0.0), noise(survivors)
    is_too_noisy = 3 * error < gain < error / rules.most_noise  # while nothing has learned, noise is no reason
    if is_too_noisy or amount < each or amount * state.parallel / each < rules.fewest_search_trials:
        return None
    starts = search_starts(state, survivors)
    return BeginStage(SEARCH, each, rules.search_points, (), starts, _numbers(survivors), state.used + amount)


def search_starts(state: State, survivors: list[TrialState]) -> tuple[Candidate, ...]:
    """The first few different designs. Optuna searches around each, and tries each as it is first."""
    starts: dict[str, Candidate] = {}
    for trial in survivors:
        starts.setdefault(
            str(trial.design), Candidate(trial.design, trial.candidate.seconds_per_step, origin=trial.number)
        )
    return tuple(starts.values())[: state.rules.search_starts]


def _confirm(state: State, survivors: list[TrialState]) -> BeginStage | None:
    """Starting again is dear, so only designs that passed the race's leader do. A quick starter may level off low."""
    if not survivors:
        return None
    rules = state.rules
    searched = sorted((each for each in state.of_stage(SEARCH) if not each.is_out), key=standing, reverse=True)
    better = [each for each in searched[: rules.finalists - 1] if each.score > survivors[0].score]
    seeds = max(1 + int(state.budget_scale / 2), state.parallel // rules.finalists)
    fresh = tuple(replace(each.candidate, origin=each.number) for each in better) * seeds
    members = survivors[: max(1, max(rules.finalists, state.parallel) - len(fresh))]
    share = rules.confirm_share
    if not fresh and _cores_for(state, members[0]) > 1:
        members, share = members[: state.parallel], rules.duel_share
    elif not fresh and len(members) <= state.parallel:
        return _extend(state, members)
    amount = _each(state, share * left(state) * (1 - rules.selection_share), len(members) + len(fresh))
    return BeginStage(CONFIRM, amount, rules.confirm_points, _numbers(members), fresh, _numbers(survivors))


def _extend(state: State, finalists: list[TrialState]) -> BeginStage | None:
    """It is repeated if it leaves much, as when a leader diverges or the budget has grown."""
    until = training_limit(state) - state.rules.selection_share * left(state)
    if state.stage.name == EXTEND:
        has_trained = state.used > state.stage.until - state.stage.amount * (1 - _WORTH_EXTENDING)
        if not has_trained or left(state) < (state.rules.selection_share + _WORTH_EXTENDING) * state.total:
            return None
    if not finalists or until <= state.used:
        return None
    cores = _cores_for(state, finalists[0])
    leaders = _numbers(finalists[: state.parallel - cores + 1])
    slow_starters = [trial for trial in finalists if trial.design.learner == "ppo"]
    if cores > 1 and "buffer_size" in finalists[0].design.params and slow_starters:
        # Replay leads early and often ends lower, and gains little from another core. So ppo keeps one, and the
        # order is looked at again halfway.
        cores, leaders = cores - 1, _numbers([finalists[0], slow_starters[0]])
        until = until if state.stage.name == EXTEND else (state.used + until) / 2
    points = state.rules.team_points if cores > 1 else state.rules.extend_points
    return BeginStage(EXTEND, until - state.used, points, leaders, (), _numbers(finalists), until, cores=cores)


def _cores_for(state: State, leader: TrialState) -> int:
    """A second core does more for a leader that is still climbing than for a rival that may never pass it."""
    design, rules = leader.design, state.rules
    if (
        not (state.allows_teams and state.by_clock and LEARNERS[design.learner].join and leader.has_checkpoint)
        or state.task.compiled
    ):
        return 1
    if has_learned(state, leader) and time_to_learn(state, leader) < rules.climbing * leader.spent:
        return 1
    shares = design.params.get("population", 0) // 4 or design.params.get("batch_size", 0) // rules.least_rows_of_a_core
    return max(1, min(state.parallel, shares))


def _each(state: State, amount: float, count: int) -> float:
    return max(amount, 0.0) / max(1, math.ceil(count / state.parallel))


def _numbers(trials: list[TrialState]) -> tuple[int, ...]:
    return tuple(trial.number for trial in trials)
