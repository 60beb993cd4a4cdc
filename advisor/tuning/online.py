"""The stages of a search for the design that earns most while it learns. Trials take equal steps, on many seeds."""

import statistics
from dataclasses import replace

from advisor.errors import InputError
from advisor.tuning.amounts import left, training_limit
from advisor.tuning.events import CONFIRM, ONLINE_SCORE, RACE, SEARCH, BeginStage, Candidate
from advisor.tuning.stages import incumbent_again, search_starts
from advisor.tuning.state import State, TrialState

_LEARNER_SECONDS = 5e-6
_LONGEST_SHARE = 1 / 25  # under a clock, for a design that is too slow to finish its steps
_CONFIRM_SHARE = 0.6


def online_steps(state: State) -> int:
    """By default, 500 episodes of random play's length, or fewer where the budget is small."""
    rules, available = state.rules, (state.total - state.used) * state.parallel
    if (wanted := state.goal.online_steps) is None:
        affordable = available / state.cost(1, _LEARNER_SECONDS)
        usual = rules.online_episodes * (state.task.profile.episode_length or state.task.horizon)
        most = max(affordable / rules.online_trials, min(affordable / 20, state.task.horizon))
        return int(float(f"{max(1, min(usual, most)):.1g}"))
    if not state.round and state.cost(wanted * rules.fewest_search_trials) > available:
        raise InputError(
            f"The budget cannot afford {rules.fewest_search_trials} trials of {wanted:,} steps. "
            "Allow more, or fewer steps."
        )
    return wanted


def most_trials(state: State) -> int:
    return int(state.rules.online_trials * 2**state.budget_scale)


def next_stage(state: State) -> BeginStage | None:
    rules = state.rules
    if not state.stages:
        steps = state.goal.online_steps or 0
        each = max(_LONGEST_SHARE * left(state), 1.5 * state.cost(steps)) if state.by_clock else steps
        candidates = (*incumbent_again(state), *state.candidates) * rules.online_race_seeds
        return BeginStage(RACE, each, candidates=candidates, until=state.used + rules.race_share * left(state))
    name, each, survivors = state.stage.name, state.stage.amount, _best_designs(state, RACE)
    if name == ONLINE_SCORE or not survivors:
        return None
    if name == RACE:
        until = state.used + rules.search_share * left(state)
        return BeginStage(SEARCH, each, candidates=search_starts(state, survivors), until=until)
    if name == SEARCH:
        searched = sorted(([each] for each in state.of_stage(SEARCH) if not each.is_out), key=_standing, reverse=True)
        finalists = _again([group[0] for group in searched[: rules.finalists - 1]] + survivors[:1])
        until = state.used + _CONFIRM_SHARE * left(state)
        return BeginStage(CONFIRM, each, candidates=finalists * rules.online_confirm_seeds, until=until)
    fresh = _again([winner(state)]) * rules.online_score_seeds
    return BeginStage(ONLINE_SCORE, each, candidates=fresh, until=training_limit(state))


def winner(state: State) -> TrialState:
    """The seeds that score its design do not choose it."""
    chosen = [trial for trial in state.by_score() if trial.stage != ONLINE_SCORE]
    on_target = [trial for trial in chosen if state.goal.is_reached(trial.curve)]
    ordered = [*on_target, *_best_designs(state, CONFIRM), *_best_designs(state, RACE), *chosen, *state.by_score()]
    scored = state.stage.candidates[:1] if state.stage.name == ONLINE_SCORE else ()
    return next((trial for trial in ordered for each in scored if trial.design == each.design), ordered[0])


def _best_designs(state: State, stage: str) -> list[TrialState]:
    """For each design of a stage, best on average first, a trial that has a policy."""
    groups: dict[str, list[TrialState]] = {}
    for trial in state.of_stage(stage):
        groups.setdefault(str(trial.design), []).append(trial)
    kept = [
        [each for each in group if each.number in state.with_policy]
        for group in sorted(groups.values(), key=_standing, reverse=True)
    ]
    return [max(group, key=lambda trial: trial.score) for group in kept if group]


def _standing(group: list[TrialState]) -> tuple[bool, float]:
    """A design that is too slow to finish its steps comes after those that do."""
    finished = statistics.fmean(trial.measured.steps == trial.planned_steps for trial in group)
    return finished > 0.5, statistics.fmean(trial.score for trial in group)


def _again(trials: list[TrialState]) -> tuple[Candidate, ...]:
    return tuple(replace(trial.candidate, origin=None) for trial in trials)
