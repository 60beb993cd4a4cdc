"""The main job: probe, rank and tune."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from advisor.api.requests import PROBE_SECONDS, attributed, naming
from advisor.errors import InputError
from advisor.learners.interface import GAMMA
from advisor.parameters import Params
from advisor.reporting.caveats import cap_notes, tuning_notes
from advisor.reporting.recommendation import Recommendation, claim_folder, log_trial, trial_record
from advisor.reporting.tracking import Tracker
from advisor.tasks.source import Source, find
from advisor.trials.baselines import try_rule
from advisor.trials.goals import DISCOUNTED, ONLINE, Goal
from advisor.trials.recipe import Recipe, whole_number
from advisor.trials.task import Task, survey
from advisor.tuning import online, stages
from advisor.tuning.advice import Advice, load_ranker, rank
from advisor.tuning.arena import Arena, Entry
from advisor.tuning.budget import Budget
from advisor.tuning.choosing import Outcome
from advisor.tuning.search import new_study
from advisor.tuning.space import SearchSpace
from advisor.tuning.workers import Workers, worker_count
from advisor.watchdog import DEFAULT_TIMEOUT

Names = str | Sequence[str] | None

_PROBE_SHARE = 0.2
_LEAST_SECONDS, _LEAST_STEPS = 1.0, 100


def recommend(
    env: Any,
    *,
    budget: str | float | None = None,
    steps: int | None = None,
    seed: int = 0,
    learner: Names = None,
    approximator: Names = None,
    params: Params | None = None,
    knowledge: str | Path | None = None,
    env_kwargs: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> list[Advice]:
    """Rank designs for one training run of that length, best first. Trains nothing."""
    source, space = find(env, env_kwargs, max_episode_steps, step_timeout), search_space(learner, approximator, params)
    with Workers(0) as workers:
        return advise(workers, source, space, Budget(budget, steps), seed, knowledge).ranking


def autotune(
    env: Any,
    *,
    budget: str | float | None = None,
    steps: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    out: str | Path | None = None,
    track: bool = True,
    objective: str = "final",
    target_return: float | None = None,
    online_steps: int | None = None,
    baseline: Any = None,
    learner: Names = None,
    approximator: Names = None,
    params: Params | None = None,
    knowledge: str | Path | None = None,
    env_kwargs: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Recommendation:
    """Probe, rank, race and tune within `budget` (30 s by default) or `steps`, and return the best policy."""
    source, space = find(env, env_kwargs, max_episode_steps, step_timeout), search_space(learner, approximator, params)
    source, goal = source.with_baseline(baseline), goal_for(objective, target_return, online_steps, space)
    allowed, folder = Budget(budget, steps), None if out is None else claim_folder(Path(out))
    with Workers(worker_count(workers)) as pool:
        return tune(pool, source, space, allowed, goal, seed, knowledge, folder, track)


def search_space(learner: Names, approximator: Names, params: Params | None) -> SearchSpace:
    learners, approximators = (
        [names] if isinstance(names, str) else list(names or []) for names in (learner, approximator)
    )
    return SearchSpace(learners, approximators, dict(params or {}))


def goal_for(objective: str, target: float | None, steps: int | None, space: SearchSpace) -> Goal:
    """The discounted return is at the `gamma` that the user has fixed, or at the default."""
    gamma = space.params.get(GAMMA.name, GAMMA.default) if str(objective).lower() == DISCOUNTED else 1.0
    if isinstance(gamma, str) and ".." in gamma:
        raise InputError("The discounted return needs one gamma, not a range.")
    return Goal(str(objective).lower(), target, GAMMA.checked(gamma), steps)


def advise(
    workers: Workers, source: Source, space: SearchSpace, budget: Budget, seed: int, knowledge: str | Path | None
) -> Recommendation:
    """The ranking alone, with its first choice as the recipe."""
    task, result = _probe_and_rank(workers, source, space, budget, seed, knowledge, run=budget.total, announce=str)
    first = result.ranking[0]
    steps = budget.total / budget.cost(1, task.step_seconds + first.seconds_per_step)
    recipe = Recipe(
        first.design,
        max_episode_steps=task.limit,
        seed=seed,
        steps=max(1, int(float(f"{steps:.2g}")) if budget.by_clock else int(steps)),
    )
    result.recipe, result.seconds = naming(recipe, source), budget.seconds_spent
    result.notes += cap_notes(task, result.score)
    return result


def tune(
    workers: Workers,
    source: Source,
    space: SearchSpace,
    budget: Budget,
    goal: Goal,
    seed: int,
    knowledge: str | Path | None,
    folder: Path | None,
    track: bool = True,
    announce: Callable[[str], object] = str,
) -> Recommendation:
    if budget.total < (_LEAST_SECONDS if budget.by_clock else _LEAST_STEPS):
        raise InputError(f"That budget is too small to learn anything. Allow at least 1s, or {_LEAST_STEPS} steps.")
    task, result = _probe_and_rank(workers, source, space, budget, seed, knowledge, budget.total / 2, announce)
    settings = {
        "budget_seconds" if budget.by_clock else "budget_steps": budget.total,
        "seed": seed,
        "objective": goal.objective,
    }

    def record(entry: Entry) -> None:
        result.records.append(trial_record(entry))
        if folder:
            log_trial(folder, result.records[-1])
        if tracker:
            tracker.log_trial(result.records[-1])

    if source.baseline is not None:
        steps, seconds = budget.limits(budget.total / 50)
        budget.env_steps += workers.call(source, try_rule, task, steps, seconds)
    arena = Arena(workers, source, task, budget, goal, seed, record)
    if goal.objective == ONLINE:
        arena.goal = replace(goal, online_steps=online.online_steps(arena))
        result.ranking = rank(
            load_ranker(knowledge), task, space, arena.goal.online_steps or 0, budget.limits(budget.total / 25)[1]
        )
    result.goal, field = arena.goal, stages.entrants(arena, result.ranking, space)
    announce("compiling")
    with budget.paused():
        workers.compile(source, [advice.design for advice in field])
    result.study = new_study(seed)
    tracker = Tracker(source.name, settings | {"workers": workers.count}) if track else None
    outcome, status = None, "FAILED"
    try:
        outcome, status = stages.tune(arena, field, space, result.study, announce), "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    finally:  # whatever stopped the search, its trials and its best policy are kept
        result.env_steps, result.seconds = budget.env_steps, budget.seconds_spent
        for entry in arena.entries:
            arena.finish(entry)
        _conclude(result, arena, outcome)
        if folder:
            result.write_winner(folder)
        if tracker:
            announce("writing to MLflow")
            tracker.close(result, status)
            if folder:
                result.write_summary(folder)
    if tracker:
        tracker.check(folder)
    return result


def _probe_and_rank(
    workers: Workers,
    source: Source,
    space: SearchSpace,
    budget: Budget,
    seed: int,
    knowledge: str | Path | None,
    run: float,
    announce: Callable[[str], object],
) -> tuple[Task, Recommendation]:
    seed, ranker = whole_number("seed", seed, 0), load_ranker(knowledge)
    workers.open(source)
    budget.start()
    announce("probing")
    share = budget.total * _PROBE_SHARE
    share = min(share, max(PROBE_SECONDS, share / 10)) if budget.by_clock else share
    task: Task = workers.call(source, survey, seed, *budget.limits(share))
    budget.env_steps += task.survey_steps
    result = Recommendation(source.name, task.profile, rank(ranker, task, space, *budget.limits(run)))
    result.random_return = task.random_return
    result.env_steps, result.notes = budget.env_steps, task.notes + ([workers.note] if workers.note else [])
    return task, result


def _conclude(result: Recommendation, arena: Arena, outcome: Outcome | None) -> None:
    winner = outcome.winner if outcome else next(iter(arena.by_peak()), None)
    if winner and (policy := outcome.policy if outcome else winner.trial.best):
        result.policy, result.stability = attributed(policy, arena.source), winner.trial.stability
        result.recipe = result.policy.recipe
        result.over_seeds = [e.trial.peak for e in arena.entries if e.trial.design == policy.design and e.trial.curve]
    if outcome:
        result.score, result.objective, result.baseline = outcome.score, outcome.objective, outcome.comparison
        result.notes += [f"It stopped early: {arena.stopped_early}."] * bool(arena.stopped_early)
        result.notes += tuning_notes(arena.task, outcome, result.ranking, arena.budget)
    elif not winner and any(entry.trial.diverged for entry in arena.entries):
        result.notes.append("Every trial diverged, so nothing is recommended. Allow smaller step sizes.")
    if outcome and arena.goal.target is not None and (outcome.objective.mean_return or 0) < arena.goal.target:
        result.notes.append(f"The final score is below the target of {arena.goal.target:g}.")
