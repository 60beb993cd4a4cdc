"""The main job: probe, rank and tune."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from advisor.api.requests import PROBE_SECONDS
from advisor.errors import InputError
from advisor.interrupts import Interrupted
from advisor.reporting.caveats import cap_notes, failure_notes, oddity_notes, tuning_notes
from advisor.reporting.recommendation import Recommendation
from advisor.reporting.store import Store
from advisor.reporting.tracking import FAILED, FINISHED, KILLED, Tracker
from advisor.storage.folders import SEARCH_FILE
from advisor.storage.ledger import FolderLedger, Ledger
from advisor.storage.progress import Progress
from advisor.tasks import arguments
from advisor.trials.baselines import try_rule
from advisor.trials.fingerprint import take_fingerprint
from advisor.trials.goals import ONLINE
from advisor.trials.policy import attributed
from advisor.trials.recipe import Recipe
from advisor.trials.stored_task import naming
from advisor.trials.task import Task, counterexample_of, survey
from advisor.tuning import online, stages
from advisor.tuning.advice import Adviser, local_adviser
from advisor.tuning.arena import Arena
from advisor.tuning.choosing import Outcome
from advisor.tuning.order import Order
from advisor.tuning.remote_advice import RemoteAdviser
from advisor.tuning.search import study_so_far
from advisor.tuning.workers import Workers
from knowledge_base import Run

type Announce = Callable[[str], object]

_PROBE_SHARE, _FINGERPRINT_SHARE = 0.2, 0.005
_LEAST_SECONDS, _LEAST_STEPS = 1.0, 100


def advise(workers: Workers, order: Order) -> Recommendation:
    """The ranking alone, with its first choice as the recipe."""
    budget, adviser = order.budget, _adviser(order)
    workers.open(order.source)
    budget.start()
    task = _probe(workers, order)
    result = _new_result(order, task, adviser, *budget.limits(budget.total))
    first = result.ranking[0]
    steps = budget.total / budget.cost(1, task.step_seconds + first.seconds_per_step)
    steps = max(1, int(float(f"{steps:.2g}")) if budget.by_clock else int(steps))
    result.recipe = naming(Recipe(first.design, episode_limit=task.limit, seed=order.seed, steps=steps), order.source)
    result.seconds, result.env_steps = budget.spent
    result.notes += workers.notes + cap_notes(task, result.score)
    return result


def tune(
    workers: Workers, order: Order, folder: Path | None = None, track: bool = False, announce: Announce = str
) -> Recommendation:
    """Goes on with the search in `folder`, if that holds one."""
    earlier = Progress.read(folder / SEARCH_FILE) if folder and (folder / SEARCH_FILE).exists() else None
    if earlier:
        earlier.require_same_order(order)
    budget, adviser = order.budget, _adviser(order)
    if budget.total < (_LEAST_SECONDS if budget.by_clock else _LEAST_STEPS):
        raise InputError(f"That budget is too small to learn anything. Allow at least 1s, or {_LEAST_STEPS} steps.")
    progress = _begin(workers, order, earlier, announce)
    arena = Arena(workers, order.source, progress.task, budget, order.goal, order.seed)
    run = budget.limits(budget.total / 2)
    if order.goal.objective == ONLINE:
        arena.goal = replace(order.goal, online_steps=progress.online_steps or online.online_steps(arena))
        run = arena.goal.online_steps or 0, budget.limits(budget.total / 25)[1]
    result = _new_result(order, progress.task, adviser, *run)
    ledger = FolderLedger(arena, folder, progress) if folder else Ledger(arena)
    if earlier and isinstance(ledger, FolderLedger):
        ledger.restore()
    result.goal, result.records, result.folder = arena.goal, ledger.records, folder
    result.study = study_so_far(arena, order.space)
    tracker = _track(order, progress, ledger) if track else None
    try:
        if isinstance(ledger, FolderLedger) and progress.outcome is not None:
            outcome = ledger.earlier_outcome()
        else:
            outcome = _search(arena, order, result, tracker, announce)
        ledger.conclude(outcome)
    except BaseException as error:
        is_interrupt = isinstance(error, KeyboardInterrupt)
        _stop_short(result, ledger, tracker, KILLED if is_interrupt else FAILED)
        if is_interrupt:
            raise Interrupted(result) from None
        raise
    _describe(result, ledger, outcome)
    result.seconds, result.env_steps = progress.spent if folder else budget.spent
    announce("writing")
    _publish(result, tracker, FINISHED)
    return result


def _adviser(order: Order) -> Adviser:
    return local_adviser(order.knowledge) if order.server is None else RemoteAdviser(order.server)


def _begin(workers: Workers, order: Order, earlier: Progress | None, announce: Announce) -> Progress:
    source, budget = order.source, order.budget
    workers.open(source)
    budget.start()
    announce("resuming" if earlier else "probing")
    fingerprint, budget.env_steps = workers.call(
        source, take_fingerprint, *budget.limits(_FINGERPRINT_SHARE * budget.total)
    )
    if earlier:
        earlier.require_same_environment(fingerprint)
        earlier.task = replace(earlier.task, counterexample=workers.call(source, counterexample_of))
        if order.goal.gamma == 1:  # release 0.1.0 did not store them
            earlier.task = replace(earlier.task, random_objectives=earlier.task.random_returns)
        return earlier
    task = _probe(workers, order)
    if source.baseline is not None:
        budget.env_steps += workers.call(source, try_rule, task, *budget.limits(budget.total / 50))
    return Progress.of(order, fingerprint, task)


def _probe(workers: Workers, order: Order) -> Task:
    budget, share = order.budget, order.budget.total * _PROBE_SHARE
    share = min(share, max(PROBE_SECONDS, share / 10)) if budget.by_clock else share - budget.env_steps
    task: Task = workers.call(order.source, survey, order.seed, *budget.limits(share), True, order.goal.gamma)
    budget.env_steps += task.survey_steps
    return task


def _new_result(order: Order, task: Task, adviser: Adviser, steps: float, seconds: float) -> Recommendation:
    ranking = adviser.rank(task.profile, order.space, Run(steps, seconds, task.step_seconds))
    budget = {"budget_seconds" if order.budget.by_clock else "budget_steps": order.budget.total}
    return Recommendation(
        order.source.name,
        task.profile,
        ranking,
        random_return=task.random_return,
        random_objective=task.random_objective,
        label=order.source.label,
        env_kwargs=arguments.to_data(order.source.kwargs),
        budget=budget,
        notes=task.notes + oddity_notes(ranking),
    )


def _track(order: Order, progress: Progress, ledger: Ledger) -> Tracker:
    store, settings = (
        Store.chosen(progress.local_store),
        {"env": order.source.name, "seed": order.seed, "objective": order.goal.objective},
    )
    if order.source.options:
        settings["env_kwargs"] = arguments.in_words(order.source.options)
    progress.local_store = str(store.file) if store.file else progress.local_store
    if progress.outcome is None:
        ledger.decided()  # the identity must be on disk before a run carries it
    tracker = Tracker(store, progress.task.name, progress.identity, ledger.arena.plan.round, settings)
    for record in ledger.records:
        tracker.log_trial(record)
    ledger.on_record = tracker.log_trial
    return tracker


def _search(
    arena: Arena, order: Order, result: Recommendation, tracker: Tracker | None, announce: Announce
) -> Outcome | None:
    field = stages.entrants(arena, result.ranking, order.space)
    announce("compiling")
    with arena.budget.paused():
        raced = [entry.trial.design for entry in arena.entered("race")]
        arena.workers.compile(arena.source, raced + [advice.design for advice in field])
        if tracker:
            tracker.require_open()
    assert result.study
    return stages.tune(arena, field, order.space, result.study, announce)


def _stop_short(result: Recommendation, ledger: Ledger, tracker: Tracker | None, status: str) -> None:
    """Keep all that can be kept. If the disk stopped the search, its first error is the one to tell."""
    with suppress(OSError):
        ledger.arena.workers.deliver_posts()
        for record in ledger.pause():
            if tracker:
                tracker.log_trial(record, is_paused=True)
    _describe(result, ledger, None)
    result.seconds, result.env_steps = ledger.arena.budget.spent
    result.stopped_short = True
    result.notes.append("The search stopped short." + " Add --resume to go on with it." * bool(result.folder))
    with suppress(OSError):
        _publish(result, tracker, status, may_write=not ledger.is_concluded)


def _publish(result: Recommendation, tracker: Tracker | None, status: str, may_write: bool = True) -> None:
    folder = result.folder if may_write else None
    try:
        if folder:
            result.write_winner(folder)
    finally:
        if tracker:
            tracker.close(result, status)
    if tracker and folder:
        result.write_summary(folder)


def _describe(result: Recommendation, ledger: Ledger, outcome: Outcome | None) -> None:
    arena, winner = ledger.arena, outcome.winner if outcome else ledger.best
    entries = arena.entries.values()
    if winner and (policy := outcome.policy if outcome else winner.trial.best):
        result.policy, result.stability = attributed(policy, arena.source), winner.trial.stability
        result.recipe, result.best_validation = result.policy.recipe, winner.trial.peak if winner.trial.curve else None
        seeds = {e.trial.seed: e.trial.peak for e in entries if e.trial.design == policy.design and e.trial.curve}
        result.over_seeds = list(seeds.values())
    result.notes += ledger.notes + (failure_notes(list(entries)) + arena.workers.notes)
    if outcome:
        result.score, result.objective, result.baseline = outcome.score, outcome.objective, outcome.comparison
        result.notes += [f"It stopped early: {arena.stopped_early}."] * bool(arena.stopped_early)
        result.notes += tuning_notes(arena.task, outcome, result.ranking, arena.budget)
    elif not winner and any(entry.trial.diverged for entry in entries):
        result.notes.append("Every trial diverged, so nothing is recommended. Allow smaller step sizes.")
    if outcome and arena.goal.target is not None and (outcome.objective.mean_return or 0) < arena.goal.target:
        result.notes.append(f"The final score is below the target of {arena.goal.target:g}.")
