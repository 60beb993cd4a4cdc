"""What the trials so far, and the curves that the ranking expects, say about where each trial will end."""

import math
import statistics

import numpy as np

from advisor.evaluation.scoring import Score
from advisor.tuning.state import State, TrialState, standing

_SETTLING_EPISODES = 300


def by_promise(state: State, trials: list[TrialState]) -> list[TrialState]:
    """Best first. While nothing has learned, the trials show only noise, and so the ranking decides."""
    if not any(has_learned(state, trial) for trial in trials):
        return sorted(trials, key=lambda trial: trial.candidate.prior, reverse=True)
    random = state.task.random_objective
    levels = [_level(state, trial) for trial in trials]
    if random is not None:
        reached = max(_expected(trial, trial.measured.steps) for trial in trials)
        unit = max(max(levels) - random, 0) / max(reached, 0.3)  # the gain over random play that would score 1
        to_come = [max(_expected(trial, math.inf) - _expected(trial, trial.measured.steps), 0) for trial in trials]
        # Returns that lie close together, far above random play's, say that what is left to gain is small too.
        room = min(unit, 4 * (max(levels) - statistics.median_low(levels)))
        levels = [level + state.rules.credit * room * gain for level, gain in zip(levels, to_come, strict=True)]
    return ordered(state, trials, [trial.candidate.prior for trial in trials], levels)


def ordered(state: State, trials: list[TrialState], priors: list[float], levels: list[float]) -> list[TrialState]:
    """Highest level first. Within the noise of comparing the best two, the priors decide."""
    by_prior = [trial for _, trial in sorted(zip(priors, trials, strict=True), key=lambda pair: pair[0])]
    weight = state.rules.prior_weight * noise(sorted(trials, key=standing, reverse=True)) / max(len(trials), 1)
    keys = {
        trial: (level + weight * by_prior.index(trial), *standing(trial), by_prior.index(trial))
        for trial, level in zip(trials, levels, strict=True)
    }
    return sorted(trials, key=keys.__getitem__, reverse=True)


def noise(leaders: list[TrialState]) -> float:
    """The standard error of the difference between the first two's last validations, which met the same episodes."""
    if len(leaders) < 2:
        return 0.0
    first, second = (trial.measured for trial in leaders[:2])
    difference = Score(list(first.sample)) - Score(list(second.sample))
    return difference.standard_error * math.sqrt(difference.episodes / max(min(first.episodes, second.episodes), 1))


def has_learned(state: State, trial: TrialState, errors: float | None = None) -> bool:
    """Where random play finished no episode, any score counts."""
    random = Score(state.task.random_objectives)
    if random.mean_return is None or not trial.curve:
        return bool(trial.curve)
    error = random.standard_error * math.sqrt(1 + random.episodes / max(trial.measured.episodes, 1))
    return trial.score > random.mean_return + (errors or state.rules.learned_errors) * error


def time_to_learn(state: State, trial: TrialState) -> float:
    """What the trial had spent when it first made 95% of its later gain over random play. All, if it made none."""
    if not (curve := trial.curve):
        return trial.spent
    level = statistics.median_high(point.mean_return for point in curve[len(curve) // 2 :])
    base = curve[0].mean_return if state.task.random_objective is None else state.task.random_objective
    if level <= base:
        return trial.spent
    wanted = level - 0.05 * (level - base)
    place = next(place for place, point in enumerate(curve) if point.mean_return >= wanted)
    before, after = curve[max(place - 1, 0)], curve[place]  # which may lie far apart
    steps = math.exp(np.interp(wanted, [before.mean_return, after.mean_return], np.log([before.steps, after.steps])))
    return trial.spent * steps / max(trial.measured.steps, 1)


def has_settled(state: State, trial: TrialState) -> bool:
    """Whether it had most of its return early, and has since trained for long without gaining."""
    is_long = sum(each.measured.steps for each in state.trials.values()) >= _SETTLING_EPISODES * state.task.horizon
    return is_long and has_learned(state, trial) and time_to_learn(state, trial) <= 0.7 * trial.spent


def gain_of_last_doubling(trial: TrialState) -> float | None:
    """By a line through the later points of its curve, against the logarithm of the steps. 0 within the noise."""
    late = np.array([point[:2] for point in trial.curve if 4 * point.steps >= trial.measured.steps]).reshape(-1, 2)
    if len(np.unique(late[:, 0])) < 4:
        return None
    (slope, _), spread = np.polyfit(np.log2(late[:, 0]), late[:, 1] - late[0, 1], 1, cov=True)
    return float(slope) if slope > math.sqrt(max(spread[0, 0], 0)) else 0.0


def _level(state: State, trial: TrialState) -> float:
    training = trial.measured.training_return
    if (
        training is None
        or state.goal.gamma < 1
        or state.goal.limits
        or trial.measured.episodes >= state.rules.few_episodes
    ):
        return trial.score
    return (trial.score + training) / 2 if trial.curve else training


def _expected(trial: TrialState, steps: float) -> float:
    if not trial.candidate.expected:
        return trial.candidate.prior
    marks, scores = np.transpose(trial.candidate.expected)
    return float(np.interp(math.log(max(steps, 1)), np.log(marks), scores))
