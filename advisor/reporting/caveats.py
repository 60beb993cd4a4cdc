"""What a result's reader must be told beside its score."""

from advisor.evaluation.scoring import Score
from advisor.learners import LEARNERS
from advisor.reporting.phrases import FEW_EPISODES
from advisor.tasks.task import Task
from advisor.training.stability import IMPROVING
from advisor.training.trial import Trial
lazy from advisor.reporting.result import Result
lazy from advisor.tuning.advice import Ranking
lazy from advisor.tuning.events import Select
lazy from advisor.tuning.state import State, TrialState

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
    notes = list(trial.notes)
    if trial.diverged:
        notes.append(f"It diverged, so no policy is saved. Try {remedy}.")
    if trial.best and trial.best.stochastic:
        notes.append(_SAMPLES)
    if task is None:
        return [
            *notes,
            "There is no score. `advisor evaluate POLICY --transitions LOG` estimates one, and --env measures it.",
        ]
    return task.notes + (cap_notes(task, score) if trial.steps or score.capped else []) + notes


def tuning_notes(state: State, result: Result) -> list[str]:
    assert state.incumbent and result.policy
    notes, selected = cap_notes(state.task, result.score), state.ending.get(Select)
    if state.stage.stopped_early:
        notes.insert(0, f"It stopped early: {state.stage.stopped_early}.")
    if result.policy.stochastic:
        notes.append(_SAMPLES)
    if selected and selected.rival is not None:
        notes.append(f"{state.trials[selected.rival].design.pair} did as well, as far as the episodes can tell.")
    if weakness := _weakness(state, result, state.trials[state.incumbent[0]]):
        notes.append(weakness)
    if result.baseline and result.baseline.winner == "baseline":
        notes.append("Your baseline is better than this policy. Keep it, or try a larger budget.")
    if state.goal.target is not None and (result.objective.mean_return or 0) < state.goal.target:
        notes.append(f"The final score is below the target of {state.goal.target:g}.")
    return notes


def _weakness(state: State, result: Result, winner: TrialState) -> str | None:
    task, steps = state.task, winner.measured.steps
    advice = result.ranking.line_for(winner.design) or result.ranking[0]
    needed = max(advice.steps_to_learn, 30 * task.horizon)
    is_short = steps < needed / 4 and state.steps < needed and state.used > 0.75 * state.total
    if result.score.episodes < FEW_EPISODES or (is_short and not state.goal.online_steps):
        run = state.cost(needed, advice.seconds_per_step)
        return (
            f"This rests on little: {steps:,} training steps and {result.score.episodes} scored episodes, at "
            f"{1 / task.profile.step_seconds:,.0f} steps a second. Such a task takes about {needed:,.0f} steps. "
            f"Allow {_option(state, 1.5 * run)} to train one design, or {_option(state, _RUNS_TO_TUNE * run)} to tune."
        )
    if result.stability == IMPROVING and not state.stage.stopped_early and not state.goal.online_steps:
        return "The return was still rising, so a larger budget should do better."
    return None


def limit_warnings(result: Result) -> list[str]:
    return [
        f"No policy kept the limit {limit}: this one's mean is {result.score.sums_of(limit.key).mean:.4g}. "
        "Try a larger budget, or check that the limit can be kept."
        for limit in result.goal.limits
        if result.score.episodes and limit.excess(result.score.sums_of(limit.key).mean) > 0
    ]


def random_play_warning(task: Task, objective: Score) -> str | None:
    if _beats_random(task, objective):
        return None
    is_worse = objective.ci95 and objective.ci95[1] < (task.random_objective or 0)
    verdict = "This policy is worse than random play, so do not use it. " if is_worse else ""
    return f"Nothing clearly beat a random policy. {verdict}Try a larger budget, or check the reward."


def out_of_range_notes(ranking: Ranking) -> list[str]:
    return [
        f"The ranking is a guess, since the task is unlike the known ones: {odd}."
        for odd in ranking.out_of_range_features[:1]
    ]


def failure_notes(state: State) -> list[str]:
    failed = [trial for trial in state.trials.values() if trial.failure]
    numbers = ", ".join(str(trial.number) for trial in failed[:10]) + (", ..." if len(failed) > 10 else "")
    return [f"Failed each time that it was tried: trial {numbers}. {failed[-1].failure}"] if failed else []


def _beats_random(task: Task, score: Score) -> bool:
    """By one standard error: the probe may see so few episodes that their 95% interval holds any return."""
    random = Score(task.random_objectives)
    if not score.ci95 or random.mean_return is None:
        return True
    return score.ci95[0] > random.mean_return + random.standard_error


def _option(state: State, amount: float) -> str:
    if not state.by_clock:
        return f"--steps {float(f'{amount:.2g}'):.0f}"
    unit, seconds = ("h", 3600) if amount > 7200 else ("m", 60) if amount > 120 else ("s", 1)
    return f"--budget {max(1, round(amount / seconds))}{unit}"
