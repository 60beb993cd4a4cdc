"""From the state of a search to the result that its user sees."""

from advisor.envs import arguments
from advisor.evaluation.baselines import Comparison
from advisor.evaluation.goals import ONLINE
from advisor.evaluation.scoring import Score
from advisor.reporting.caveats import (
    failure_notes,
    limit_warnings,
    out_of_range_notes,
    random_play_warning,
    tuning_notes,
)
from advisor.reporting.explanation import explanation
from advisor.reporting.recommendation import Recommendation
from advisor.tasks.task import Task
from advisor.training.stored_task import attributed
from advisor.tuning import events
from advisor.tuning.budget import Budget
from advisor.tuning.request import Request
from advisor.tuning.run_store import RunStore
lazy from advisor.tuning.advice import Ranking


def new_result(request: Request, budget: Budget, task: Task, ranking: Ranking) -> Recommendation:
    return Recommendation(
        request.env_spec.name,
        task.profile,
        ranking,
        random_return=task.random_return,
        random_objective=task.random_objective,
        mask_code=task.mask_code,
        label=request.env_spec.label,
        env_kwargs=arguments.to_data(request.env_spec.kwargs),
        budget={"budget_seconds" if budget.by_clock else "budget_steps": budget.total},
        notes=task.notes + out_of_range_notes(ranking),
    )


def describe_search(result: Recommendation, store: RunStore) -> None:
    state, best = store.state, store.best()
    result.goal, result.records, result.search_state = state.goal, state.records, state
    result.seconds, result.env_steps = state.seconds, result.env_steps + state.steps
    result.stopped_short = not state.is_finished
    result.notes += failure_notes(state)
    if best and best in store.policies:
        winner, result.policy = state.trials[best[0]], attributed(store.policies[best], store.env_spec)
        result.recipe, result.stability = result.policy.recipe, state.stability(winner)
        result.winner = winner.number
        result.best_validation = winner.score if winner.curve else None
        alike = [trial for trial in state.trials.values() if trial.design == winner.design and trial.curve]
        result.over_seeds = list({trial.seed: trial.score for trial in alike}.values())
    elif any(trial.measured.diverged for trial in state.trials.values()):
        result.notes.append("Every trial diverged, so nothing is recommended. Allow smaller step sizes.")
    if result.stopped_short:
        result.notes.append("The search stopped short." + (" Add --resume to go on with it." if result.folder else ""))
    elif evaluated := state.ending.get(events.Evaluated):
        result.score, result.objective = evaluated.score, state.goal.measured(evaluated.score)
        if evaluated.baseline:
            result.baseline = Comparison(result.objective, state.goal.measured(evaluated.baseline))
        if state.goal.objective == ONLINE:
            seeds = [each for each in state.of_stage(events.ONLINE_SCORE) if each.measured.steps == each.planned_steps]
            result.objective = Score([trial.score for trial in seeds if trial.curve])
        result.notes += result.review.notes + tuning_notes(state, result)
        for text in limit_warnings(result):
            result.warn(text)
        if warning := not state.goal.limits and random_play_warning(state.task, state.goal.measured(result.score)):
            result.warn(warning)
        if best:
            result.explanation = explanation(state, state.trials[best[0]])
