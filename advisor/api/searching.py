"""The main job: probe, rank and tune."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from advisor.api.outcomes import describe_search, new_result
from advisor.api.reviewing import require_same_spaces, review_search
from advisor.designs.recipe import Recipe
from advisor.envs.arguments import in_words
from advisor.errors import InputError
from advisor.evaluation.baselines import try_rules
from advisor.evaluation.goals import ONLINE
from advisor.execution.workers import Workers
from advisor.interrupts import Interrupted, uninterrupted
from advisor.reporting.caveats import cap_notes
from advisor.reporting.recommendation import Recommendation
from advisor.tasks.fingerprint import take_fingerprint
from advisor.tasks.survey import PROBE_SECONDS, counterexample_of, survey
from advisor.tasks.task import Task
from advisor.tracking.store import Store
from advisor.tracking.tracker import FAILED, FINISHED, KILLED, Tracker
from advisor.training.stored_task import naming
from advisor.tuning import events, online
from advisor.tuning.budget import Budget, Stopwatch
from advisor.tuning.folders import SEARCH_FILE
from advisor.tuning.request import Request
from advisor.tuning.resuming import resume
from advisor.tuning.rules import FOR_DIAGNOSIS
from advisor.tuning.run_store import RunStore
from advisor.tuning.runner import TrialRunner
from advisor.tuning.search_file import SearchFile
from advisor.tuning.stages import incumbent_again
from advisor.tuning.state import State
from metafeatures import Allowance
lazy from advisor.tuning.advice import Adviser, Ranking, local_adviser
lazy from advisor.tuning.candidates import imitators, race_candidates, reserves, winners_run
lazy from advisor.tuning.remote_advice import RemoteAdviser
lazy from knowledge_base import Run

type Announce = Callable[[str, float], object]  # the stage, and the share of the budget that is used

_PROBE_SHARE, _FINGERPRINT_SHARE, _BASELINE_SHARE = 0.2, 0.005, 0.02
_LEAST_SECONDS, _LEAST_STEPS, _LEAST_MEASURING_SECONDS = 1.0, 100, 2.0
_DOING = {
    "race": "racing",
    "explore": "trying other kinds",
    "search": "searching",
    "confirm": "confirming",
    "extend": "training on",
    "selection": "selecting",
    "finished": "writing",
}


def advise(workers: Workers, request: Request) -> Recommendation:
    """The ranking alone, with its first choice as the recipe."""
    budget, space = request.allowed, request.space
    workers.open(request.env_spec)
    task, adviser, seconds = _probe(workers, request, Stopwatch(), 0)
    ranking = adviser.rank(task.profile, space, Run(*budget.limits(budget.total), task.step_seconds))
    result, first = new_result(request, budget, task, ranking), ranking[0]
    steps = budget.total / budget.cost(1, task.step_seconds + first.seconds_per_step)
    steps = max(1, int(float(f"{steps:.2g}")) if budget.by_clock else int(steps))
    recipe = Recipe(first.design, episode_limit=task.limit, seed=request.seed or 0, steps=steps)
    result.recipe, result.seconds, result.env_steps = naming(recipe, request.env_spec), seconds, task.survey_steps
    result.notes += workers.notes + cap_notes(task, result.score)
    return result


def tune(
    workers: Workers, request: Request, folder: Path | None = None, announce: Announce = lambda *_: None
) -> Recommendation:
    """Goes on with the search in `folder`, if that holds one."""
    is_resumed = folder and (folder / SEARCH_FILE).exists()
    store, search, adviser, notes = (_resume if is_resumed else _begin)(workers, request, folder, announce)
    state, clock = store.state, Stopwatch(store.state.seconds)
    ranking = _rank(store, adviser)
    tracker = _tracker(request, search, state) if request.track else None
    if folder:
        if search.progress:
            store.flush()  # the events first, since the new search.json relies on them
        search.write(folder / SEARCH_FILE)
    budget = Budget(state.total) if state.by_clock else Budget(steps=state.total)
    result = new_result(request, budget, state.task, ranking)
    result.folder, result.notes = folder, result.notes + notes

    def on_flush() -> None:
        announce(_DOING.get(state.stage.name, "scoring"), state.used / state.total)
        if tracker:
            tracker.follow(state.records)

    try:
        store.flush()
        if tracker:
            tracker.start()
        if not (was_finished := state.is_finished):
            announce("compiling", state.used / state.total)
            with clock.paused():
                designs = [trial.design for trial in state.open.values()]
                designs += [each.design for each in (*incumbent_again(state), *state.candidates)]
                workers.compile(request.env_spec, designs)
                if tracker:
                    tracker.require_open()
        TrialRunner(workers, request.env_spec, store, clock).run(on_flush)
        announce("diagnosing", 1)
        review_search(workers, request, store, result)
        if not was_finished:
            store.record(events.Spent(), clock.seconds)
            store.flush()
    except BaseException as error:
        is_interrupt = isinstance(error, KeyboardInterrupt)
        _stop_short(result, store, workers, tracker, KILLED if is_interrupt else FAILED, clock.seconds)
        if is_interrupt:
            raise Interrupted(result) from None
        raise
    workers.dismiss()
    try:
        _publish(result, store, workers, tracker, FINISHED)
    except KeyboardInterrupt:
        raise Interrupted(result) from None
    return result


def _begin(
    workers: Workers, request: Request, folder: Path | None, announce: Announce
) -> tuple[RunStore, SearchFile, Adviser, list[str]]:
    env_spec, budget = request.env_spec, request.allowed
    _ = request.goal, request.space  # reading them checks them, before any work is done
    if budget.total < (_LEAST_SECONDS if budget.by_clock else _LEAST_STEPS):
        raise InputError(f"That budget is too small to learn anything. Allow at least 1s, or {_LEAST_STEPS} steps.")
    workers.open(env_spec)
    if request.test_spec:
        require_same_spaces(workers, env_spec, request.test_spec)
    clock = Stopwatch()
    announce("probing", 0)
    fingerprint, steps = workers.call(env_spec, take_fingerprint, *budget.limits(_FINGERPRINT_SHARE * budget.total))
    task, adviser, seconds = _probe(workers, request, clock, steps)
    clock = Stopwatch(seconds)
    if env_spec.baseline is not None or env_spec.limits:
        steps += workers.call(env_spec, try_rules, task, Allowance(*budget.limits(_BASELINE_SHARE * budget.total)))
    state = _new_state(request, task, by_clock=budget.by_clock)
    store = RunStore(state, env_spec, folder)
    store.record(events.Configured(budget.total, workers.count, workers.allows_teams), clock.seconds)
    store.record(events.Spent(steps + task.survey_steps), clock.seconds)
    return store, SearchFile.of(request, fingerprint, task), adviser, []


def _resume(
    workers: Workers, request: Request, folder: Path | None, announce: Announce
) -> tuple[RunStore, SearchFile, Adviser, list[str]]:
    assert folder
    search, env_spec, budget = SearchFile.read(folder / SEARCH_FILE), request.env_spec, request.allowed
    search.require_same_request(request)
    adviser = _adviser(request)
    workers.open(env_spec)
    announce("resuming", 0)
    limits = budget.limits(_FINGERPRINT_SHARE * budget.total)
    search.require_same_environment(workers.call(env_spec, take_fingerprint, *limits)[0])
    task = replace(search.task, counterexample=workers.call(env_spec, counterexample_of))
    state = _new_state(request, task, by_clock=search.by_clock)
    store = RunStore(state, env_spec, folder)
    return store, search, adviser, resume(store, search, request, workers.count, workers.allows_teams)


def _new_state(request: Request, task: Task, *, by_clock: bool) -> State:
    goal, has_baseline = request.goal.for_returns(task.random_returns), request.env_spec.baseline is not None
    state = State(task, goal, request.space, request.seed or 0, by_clock, has_baseline, request.test_spec is not None)
    return replace(state, rules=FOR_DIAGNOSIS) if request.diagnoses else state


def _adviser(request: Request) -> Adviser:
    return local_adviser(request.knowledge) if request.server is None else RemoteAdviser(request.server)


def _probe(workers: Workers, request: Request, clock: Stopwatch, steps_used: int) -> tuple[Task, Adviser, float]:
    """Also the clock at its end. The knowledge base is read meanwhile, and outside the budget if that takes longer."""
    budget, share, ended = request.allowed, request.allowed.total * _PROBE_SHARE, Future[float]()
    share = min(share, max(PROBE_SECONDS, share / 10)) if budget.by_clock else share - steps_used
    options = {"gamma": request.goal.gamma, "tries_second": not workers.allows_one_instance}
    if budget.by_clock:  # the rest is only for finding where a long episode ends
        options["measuring_seconds"] = max(share / 2, min(share, _LEAST_MEASURING_SECONDS))
    probing = workers.submit(request.env_spec, survey, request.seed or 0, *budget.limits(share), **options)
    probing.add_done_callback(lambda _: ended.set_result(clock.seconds))
    adviser = _adviser(request)
    task = workers.result(probing)
    return replace(task, allows_two_instances=False) if workers.allows_one_instance else task, adviser, ended.result()


def _rank(store: RunStore, adviser: Adviser) -> Ranking:
    """Also starts a round with the ranking's first few, if none is under way."""
    state, task, steps = store.state, store.state.task, store.state.goal.online_steps
    needs_round = not (state.candidates or state.is_finished)
    if state.goal.objective == ONLINE:
        steps = online.online_steps(state) if needs_round else steps
        run = Run(steps or 1, state.total / 25 if state.by_clock else math.inf, task.step_seconds)
    else:
        run = winners_run(state)
    ranking = adviser.rank(task.profile, state.space, run)
    if needs_round:
        racing = race_candidates(state, ranking)
        if store.env_spec.start is not None:
            racing = (*imitators(state), *racing)[: max(len(racing), 4)]
        store.record(events.RoundStarted(racing, steps, reserves(state, ranking, racing)), state.seconds)
    return ranking


def _tracker(request: Request, search: SearchFile, state: State) -> Tracker:
    store = Store.chosen(search.local_store)
    search.local_store = str(store.file) if store.file else search.local_store
    settings = {"env": request.env_spec.name, "seed": state.seed, "objective": state.goal.objective}
    if request.env_spec.options:
        settings["env_kwargs"] = in_words(request.env_spec.options)
    return Tracker(store, state.task.name, search.identity, state.round, settings)


def _stop_short(
    result: Recommendation, store: RunStore, workers: Workers, tracker: Tracker | None, status: str, seconds: float
) -> None:
    """Keep all that can be kept. If the disk stopped the search, its first error is the one to tell."""
    with suppress(OSError):
        store.record(events.Spent(), seconds)
        store.flush()
    with suppress(OSError):
        _publish(result, store, workers, tracker, status)


def _publish(result: Recommendation, store: RunStore, workers: Workers, tracker: Tracker | None, status: str) -> None:
    """The files first, since MLflow must never cost a result."""
    state, folder = store.state, result.folder
    try:
        with uninterrupted():
            describe_search(result, store)
            result.notes += workers.notes
            if folder:
                result.write_winner(folder)
    finally:
        if tracker:
            tracker.follow(state.records)
            for trial in state.open.values():
                if trial.measured.steps:
                    tracker.log_trial(state.record_of(trial), is_paused=True)
            result.tracking_uri, result.run_id, notes = tracker.close(result.summary(), status)
            result.notes += notes
    if tracker and folder:
        result.write_summary(folder)
