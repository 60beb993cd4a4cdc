"""What the scheduler's stages share: how much may be spent, on what, and when that is enough."""

import math

from advisor.evaluation.goals import ONLINE
from advisor.evaluation.scoring import Score
from advisor.tuning.state import State

_RECORDING_SECONDS = 3e-5  # of a step that is kept whole


def scoring_reserve(state: State) -> float:
    """Enough for a good interval where steps are cheap, and for a few episodes where they are dear."""
    rules, players = state.rules, 3 if state.has_baseline else 1
    episode = players * state.task.horizon * (state.task.profile.step_seconds if state.by_clock else 1)
    ample = min(rules.scoring_episodes * episode / state.parallel, players * rules.scoring_share * state.total)
    return max(ample, min(4 * episode, rules.most_scoring_share * state.total))


def training_limit(state: State) -> float:
    return state.total - scoring_reserve(state) - afterwards(state)


def afterwards(state: State) -> float:
    """What is kept for after the search: the review, and the test on other scenarios."""
    return review_reserve(state) + (scoring_reserve(state) if state.has_test else 0)


def review_reserve(state: State) -> float:
    step = state.task.profile.step_seconds + _RECORDING_SECONDS if state.by_clock else 1
    return min(state.rules.review_share * state.total, state.rules.most_review_steps * step)


def left(state: State) -> float:
    return max(training_limit(state) - state.used, 1e-9)


def validation_steps(state: State) -> float:
    affordable = state.rules.validation_size * state.total / state.cost(1)
    most = state.rules.most_validation_steps * 2 ** (state.budget_scale / 2)
    return max(min(affordable, most), 1.5 * state.task.horizon)


def early_stop(state: State) -> str | None:
    """Why the search need not go on."""
    if state.reached_target:
        return "the target return was reached"
    rules, agreeing = state.rules, len(state.learners_at_best)
    if agreeing < rules.agreeing_learners or state.goal.target is not None or state.goal.objective == ONLINE:
        return None
    random = Score(state.task.random_objectives)
    has_learned = random.mean_return is not None and state.best_score > random.mean_return + random.standard_error
    patience = min(rules.patience * state.total, rules.most_patience_seconds if state.by_clock else math.inf)
    if has_learned and state.used - state.used_at_best >= patience:
        return f"{agreeing} learners reached the very same return, and none passed it"
    return None
