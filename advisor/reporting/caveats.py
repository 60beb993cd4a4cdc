"""What a result's reader must be told beside its score."""

from advisor.learners import LEARNERS
from advisor.trials.scoring import Score
from advisor.trials.task import Task
from advisor.trials.trial import Trial
from advisor.tuning.budget import Budget
from advisor.tuning.entries import Entry
lazy from advisor.tuning.advice import Ranking
lazy from advisor.tuning.choosing import Outcome

_FEW_EPISODES = 10
_RUNS_TO_TUNE = 20
_SAMPLES = "The policy samples its actions, since that does better here than its greedy form."


def cap_notes(task: Task, score: Score) -> list[str]:
    never_ended = task.profile.termination_share == 0 and task.profile.episode_length == task.limit
    if task.limit_is_ours and (score.capped or never_ended or not task.random_returns):
        return [
            f"The environment declares no limit on its episodes, so they are cut at {task.limit:,} steps. "
            "--max-episode-steps changes that."
        ]
    return []


def training_notes(task: Task | None, trial: Trial, score: Score) -> list[str]:
    if task and task.counterexample:
        return trial.notes
    remedy = "an averager, such as trees or knn" if LEARNERS[trial.design.learner].refit else "a smaller step size"
    notes = trial.notes + [f"It diverged, so no policy is saved. Try {remedy}."] * trial.diverged
    notes += [_SAMPLES] * bool(trial.best and trial.best.stochastic)
    if task is None:
        return [*notes, "There is no score: a log cannot show what this policy would earn. Add --env to score it."]
    return task.notes + cap_notes(task, score) * (trial.steps > 0 or score.capped > 0) + notes


def tuning_notes(task: Task, outcome: Outcome, ranking: Ranking, budget: Budget) -> list[str]:
    score, trial, notes = outcome.score, outcome.winner.trial, []
    advice = ranking.line_for(trial.design) or ranking[0]
    needed = max(advice.steps_to_learn, 30 * task.horizon)
    is_short = trial.steps < needed / 4 and budget.env_steps < needed and budget.left < budget.total / 4
    if score.episodes < _FEW_EPISODES or (is_short and not trial.goal.online_steps):
        enough = budget.cost(_RUNS_TO_TUNE * needed, task.step_seconds + advice.seconds_per_step)
        one, tuned = (_amount(budget, amount) for amount in (1.5 * enough / _RUNS_TO_TUNE, enough))
        notes.append(
            f"This rests on little: {trial.steps:,} training steps and {score.episodes} scored episodes, at "
            f"{1 / task.profile.step_seconds:,.0f} steps a second. Such a task takes about {needed:,.0f} steps. "
            f"Allow {one} to train one design, or {tuned} to tune."
        )
    elif not _beats_random(task, trial.goal.measured(score)):
        notes.append("Nothing clearly beat a random policy. Try a larger budget, or check the reward.")
    elif outcome.still_rising:
        notes.append("The return was still rising, so a larger budget should do better.")
    if outcome.rival:
        notes.insert(0, f"{outcome.rival.pair} did as well, as far as the episodes can tell.")
    if outcome.policy.stochastic:
        notes.insert(0, _SAMPLES)
    if outcome.comparison and outcome.comparison.winner == "baseline":
        notes.append("Your baseline is better than this policy. Keep it, or try a larger budget.")
    return cap_notes(task, score) + notes


def oddity_notes(ranking: Ranking) -> list[str]:
    return [f"The ranking is a guess, since the task is unlike the known ones: {odd}." for odd in ranking.oddities[:1]]


def failure_notes(entries: list[Entry]) -> list[str]:
    failed = [entry for entry in entries if entry.failure]
    numbers = ", ".join(str(entry.number) for entry in failed[:10]) + ", ..." * (len(failed) > 10)
    return [f"Failed each time that it was tried: trial {numbers}. {failed[-1].failure}"] if failed else []


def _beats_random(task: Task, score: Score) -> bool:
    """By one standard error: the probe may see so few episodes that their 95% interval holds any return."""
    random = Score(task.random_objectives)
    if not score.ci95 or random.mean_return is None:
        return True
    return score.ci95[0] > random.mean_return + random.standard_error


def _amount(budget: Budget, amount: float) -> str:
    if not budget.by_clock:
        return f"--steps {float(f'{amount:.2g}'):.0f}"
    unit, seconds = ("h", 3600) if amount > 7200 else ("m", 60) if amount > 120 else ("s", 1)
    return f"--budget {max(1, round(amount / seconds))}{unit}"
