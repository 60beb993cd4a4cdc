"""The scheduler: a pure function from a search's state to its next command."""

import math
import statistics

from advisor.evaluation.goals import ONLINE
from advisor.evaluation.seeds import TRIAL, derive_seed
from advisor.training.intervals import MOST_VALIDATING
from advisor.tuning import ending, online, stages
from advisor.tuning.amounts import early_stop, training_limit, validation_steps
from advisor.tuning.events import (
    EXTEND,
    FINISHED,
    ONLINE_SCORE,
    RACE,
    SCORING,
    SEARCH,
    SELECTION,
    Abort,
    Candidate,
    Command,
    Continue,
    Start,
    Stop,
)
from advisor.tuning.state import State, TrialState
lazy from advisor.tuning.sampling import suggest_candidate

_NEGLIGIBLE = 0.02  # of what a stage gives each trial


def next_command(state: State) -> Command | Abort | None:
    """None while it must wait for a result, and once the search is finished. The caller logs each command."""
    if state.failures_in_a_row >= state.rules.most_failures_in_a_row:
        return Abort(ending.last_failure(state))
    if state.stages:
        if stop := _due_to_stop(state):
            return stop
        if state.stage.name in (SELECTION, SCORING, FINISHED):
            return ending.next_command(state)
        if sum(each.cores for each in state.running.values()) < state.workers and (work := _next_work(state)):
            return work
    if state.running:
        return None
    following = online.next_stage(state) if state.goal.objective == ONLINE else stages.next_stage(state)
    return following or ending.begin(state)


def _due_to_stop(state: State) -> Stop | None:
    runs_once = state.stage.name == SEARCH or state.goal.objective == ONLINE
    for trial in state.open.values():
        if trial.number in state.running:
            continue
        is_member = trial in state.members
        if trial.is_out or not (is_member or trial.number in state.stage.waiting):
            return Stop(
                trial.number, pruned=trial.stage == SEARCH and not trial.failure and _is_unfinished(state, trial)
            )
        if is_member and runs_once and trial.given:
            if not _owed(state, trial):
                return Stop(trial.number)
            if _lags(state, trial):
                return Stop(trial.number, pruned=True)
    return None


def _is_unfinished(state: State, trial: TrialState) -> bool:
    return trial.measured.diverged or trial not in state.members


def _lags(state: State, trial: TrialState) -> bool:
    """Median pruning, once, after the first look."""
    if trial.first_look is None or trial.given > state.stage.amount * (state.rules.first_look + _NEGLIGIBLE):
        return False
    whole = [each for each in state.of_stage(SEARCH) if each.number not in state.open and not each.pruned]
    looks = [each.first_look for each in whole if each.first_look is not None]
    return len(looks) >= state.rules.trials_before_pruning and trial.first_look < statistics.median_low(looks)


def _owed(state: State, trial: TrialState) -> float:
    owed = state.stage.amount - trial.given
    return owed if owed > _NEGLIGIBLE * state.stage.amount and trial.measured.steps != state.goal.online_steps else 0.0


def _next_work(state: State) -> Start | Continue | None:
    stage, room = state.stage, training_limit(state) - state.used
    if stage.name == EXTEND:
        room = min(room, stage.until - state.used)
    if room < (_NEGLIGIBLE * min(stage.amount, 1.0) if state.by_clock else 1):
        return None
    if early_stop(state) and stage.name != ONLINE_SCORE:
        return None
    for trial in state.members:
        if trial.number not in state.running and _owed(state, trial):
            return _interval(state, trial, room)
    candidate = _next_candidate(state)
    return _start(state, candidate) if candidate else None


def _next_candidate(state: State) -> Candidate | None:
    stage = state.stage
    if stage.name == SEARCH or state.goal.objective == ONLINE:  # they start only what they can finish
        promised = 0.0 if state.by_clock else sum(_owed(state, trial) for trial in state.members)
        if stage.until - state.used - promised < stage.amount and (state.started or stage.name != RACE):
            return None
    if state.started < len(stage.candidates):
        return stage.candidates[state.started]
    if stage.name != SEARCH or (state.goal.objective == ONLINE and state.started >= online.most_trials(state)):
        return None
    return suggest_candidate(state)


def _start(state: State, candidate: Candidate) -> Start:
    """Schedules are planned for what the trial will get if it does well."""
    number = max(state.trials, default=-1) + 1
    if candidate.continues and candidate.origin is not None:
        earlier = state.trials[candidate.origin]
        return Start(number, candidate, earlier.seed, earlier.planned_steps)
    left = training_limit(state) - state.used
    amount = state.stage.amount if state.stage.name == SEARCH else left
    if state.stage.name == RACE and not (state.allows_teams and state.parallel > 1 and not state.task.compiled):
        amount /= 2
    planned = state.goal.online_steps or max(1, int(amount / state.cost(1, candidate.seconds_per_step)))
    return Start(number, candidate, derive_seed(state.seed, TRIAL, number), planned)


def _interval(state: State, trial: TrialState, room: float) -> Continue:
    stage, rules, steps = state.stage, state.rules, validation_steps(state)
    amount = min(_owed(state, trial), room)
    if state.goal.objective == ONLINE:
        return Continue(trial.number, amount, 1, 0.0, steps)
    if stage.name == SEARCH and not trial.given:
        amount = min(amount, rules.first_look * stage.amount)
    if state.by_clock:  # so that a kill loses little
        amount /= max(1, math.ceil(amount / max(rules.longest_interval_seconds, state.cost(10 * steps)) - 0.3))
    affordable = int(amount * rules.validation_share / state.cost(steps))
    points = max(1, min(round(stage.points * amount / stage.amount), affordable))
    cores = min(stage.cores, state.workers) if state.allows_teams and trial.number in stage.members[:1] else 1
    share = min(state.cost(steps) * points / amount, MOST_VALIDATING)
    return Continue(trial.number, amount, points, share, steps, cores)
