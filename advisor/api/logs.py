"""Advice and estimates from a log alone."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from threadpoolctl import threadpool_limits

from advisor.api.offline import lent_task, names_of, score_trained, spaces_of
from advisor.data.dataset import Dataset, action_space_of
from advisor.data.reading import Spaces, read_log, sources_of
from advisor.designs.design import Design
from advisor.designs.recipe import Recipe
from advisor.diagnosis.review import Review
from advisor.envs.actions import action_reader
from advisor.errors import InputError
from advisor.evaluation.estimates import Estimate, act_on_rows
from advisor.execution.workers import Workers
from advisor.files import append_lines
from advisor.interrupts import uninterrupted
from advisor.policies.naming import code_of
from advisor.policies.policy import Policy
from advisor.reporting.recommendation import Recommendation
from advisor.tracking.store import Store
from advisor.tracking.tracker import FAILED, FINISHED, KILLED, Tracker
from advisor.training.offline import default_batch_design, learned_from, probe_log, survey_log
from advisor.training.stored_task import attributed
from advisor.tuning import trial_log
from advisor.tuning.advice import Ranking
from advisor.tuning.budget import Stopwatch
from advisor.tuning.folders import TRIALS_FILE
from advisor.tuning.log_search import FEWEST_STEPS, HELD_OUT, LogSearch, estimate_from_log
from advisor.tuning.request import Request
from metafeatures import Allowance
lazy from advisor.api.searching import Announce

_NEED_AN_ENVIRONMENT = (
    *("resume", "scheduler", "target_return", "online_steps", "baseline", "limits", "start_from"),
    *("test_env", "test_kwargs", "knowledge", "server"),
)
_ESTIMATING_SECONDS, _UNSUPPORTED = 40.0, 0.05


def log_name(request: Request) -> str:
    first = sources_of(request.transitions)[0]
    return first.stem if isinstance(first, Path) else first if isinstance(first, str) else "log"


def tune_on_log(
    workers: Workers, request: Request, folder: Path | None, announce: Announce = lambda *_: None
) -> Recommendation:
    """The budget begins once the log is read."""
    for name in _NEED_AN_ENVIRONMENT:
        value = getattr(request, name)
        if value is not None and value is not False and value not in ((), {}):  # a target of 0 is still a target
            raise InputError(f"A search on a log takes no {name}.")
    if request.goal.objective != "final":
        raise InputError("A search on a log has only the objective final.")
    env_spec, space, seed = request.env_spec if request.env is not None else None, request.space, request.seed or 0
    task = lent_task(workers, request, env_spec, seed)
    announce("reading", 0)
    log = _episodes(request, spaces_of(task), request.columns)
    announce("compiling", 0)
    recipe = Recipe(
        Design("iql", "mlp"),
        seed=seed,
        transitions=names_of(request.transitions),
        columns=request.columns or {},
        held_out=HELD_OUT,
    )
    interface, profile = survey_log(log.rows(learned_from(log, recipe)))
    for design in (recipe.design, default_batch_design(profile)):
        design.compile()
    act_on_rows.compile()
    clock, total = Stopwatch(), request.allowed.total
    search = LogSearch(log, interface, probe_log(log, interface), space, recipe)
    name = log_name(request)
    result = Recommendation(
        name,
        search.profile,
        Ranking([], [], []),
        records=search.records,
        budget={"budget_seconds": total},
        folder=folder,
    )
    tracker = (
        Tracker(Store.chosen(), name, uuid4().hex, 1, {"transitions": name, "seed": seed}) if request.track else None
    )

    def on_trial() -> None:
        announce("searching", clock.seconds / total)
        if folder:
            append_lines(folder / TRIALS_FILE, trial_log.lines_of(search.records[-1:]))
        if tracker:
            tracker.follow(search.records)

    status = FAILED
    try:
        if tracker:
            with clock.paused():
                tracker.start()
                tracker.wait_for_start()
        with threadpool_limits(1):
            verdict = search.run(Allowance(seconds=total - clock.seconds), on_trial)
        result.policy, result.ranking, result.estimate = verdict.policy, verdict.ranking, verdict.estimate
        result.review, result.seconds, result.why = Review(verdict.findings), clock.seconds, verdict.why
        result.log = {"steps": len(log), "understood": log.understood, **verdict.operator.profile(log)}
        result.log |= {"example": _first_observation(log, verdict.policy), "mask": log.masks[0].tolist()}
        vars(result)["study"] = search.study
        for text in estimate_warnings(verdict.estimate):
            result.warn(text)
        if env_spec and task:
            result.policy = attributed(result.policy, env_spec)
            result.score = result.objective = score_trained(workers, env_spec, task, result.policy)
        result.recipe, result.winner = result.policy.recipe, search.trial_of(verdict.policy.design)
        if folder:
            with uninterrupted():
                result.write_winner(folder)
        status = FINISHED
    except KeyboardInterrupt:
        status = KILLED
        raise
    finally:
        if tracker:
            result.tracking_uri, result.run_id, notes = tracker.close(result.summary(), status)
            result.notes += notes
    if tracker and folder:
        result.write_summary(folder)
    return result


def estimate_request(request: Request, policy: Policy) -> tuple[Estimate, list[str]]:
    """Also the notes that go with it."""
    if request.baseline is not None:
        raise InputError("On a log, the baseline is the log's own return. Leave --baseline out.")
    params, naming = policy.design.params, policy.description.naming
    if params["history"] > 1 or params["action_repeat"] > 1 or policy.actor.adapter.state_size:
        raise InputError("A policy with memory, or one that holds its actions, cannot be estimated from a log.")
    spaces = (
        None
        if naming and not (policy.recipe.env or policy.recipe.env_name)
        else (policy.interface.observations, policy.interface.actions)
    )
    log = _episodes(request, spaces, request.columns or policy.recipe.columns)
    if policy.interface.masked and not log.masks.size:
        raise InputError("This policy needs action masks. Name them with --column mask=NAME,NAME,...")
    log = log if spaces else _as_the_policy_knows_it(log, policy)
    is_its_log = policy.recipe.transitions is not None and policy.recipe.transitions == names_of(request.transitions)
    with threadpool_limits(1):
        estimate = estimate_from_log(
            policy, log, survey_log(log)[0], request.budget or _ESTIMATING_SECONDS, is_its_log=is_its_log
        )
    notes = [*estimate_warnings(estimate), *log.understood]
    if naming and not (is_its_log and policy.recipe.held_out):
        notes.append("If the policy learned from these episodes, the estimate flatters it.")
    return estimate, notes


def estimate_warnings(estimate: Estimate) -> list[str]:
    found = []
    if estimate.gain_ci95[1] < 0:
        found.append("This policy is estimated to earn less than the log did, so keep the present way of working.")
    if estimate.unsupported > _UNSUPPORTED:
        found.append(
            f"On {estimate.unsupported:.0%} of the steps the policy does what the operator hardly tried there, so the "
            "estimate is a guess."
        )
    return found


def _first_observation(log: Dataset, policy: Policy) -> Any:
    """As `predict` takes it."""
    naming, space, row = policy.description.naming, log.observation_space, log.observations[0]
    if naming is None:
        return json.loads(json.dumps(action_reader(space, row.copy())(), default=lambda array: array.tolist()))
    return {
        title: naming.categories[title][int(value)] if title in naming.categories else value
        for title, value in zip(naming.inputs, row.tolist(), strict=True)
    }


def _episodes(request: Request, spaces: Spaces | None, columns: dict[str, list[str]] | None) -> Dataset:
    log = read_log(request.transitions, spaces, columns, needs_order=True)
    if len(log) < FEWEST_STEPS:
        raise InputError(f"The log has {len(log)} steps, and an estimate needs at least {FEWEST_STEPS}. Use `train`.")
    if (log.continues | log.terminated).mean() < 0.3:
        raise InputError(
            "Few rows of the log follow each other, so its episodes and their returns are unknown. Name them with "
            "--column episode=NAME and --column time=NAME."
        )
    return log


def _as_the_policy_knows_it(log: Dataset, policy: Policy) -> Dataset:
    """Another log may have its columns in another order, and may lack some categories."""
    naming = policy.description.naming
    assert naming
    tables = {}
    for name, known, titles in (
        ("observations", naming.inputs, log.naming.inputs),
        ("next_observations", naming.inputs, log.naming.inputs),
        ("actions", naming.actions, log.naming.actions),
    ):
        if len(known) != len(titles):
            raise InputError(f"The policy's {name} are {', '.join(known)}, and the log's {', '.join(titles)}.")
        order = [titles.index(title) for title in known] if sorted(known) == sorted(titles) else range(len(known))
        tables[name] = getattr(log, name)[:, order]
        for place, title in enumerate(known):
            if words := log.naming.categories.get(titles[order[place]]):
                numbers = np.array([code_of(naming, title, word) for word in words])
                tables[name][:, place] = numbers[tables[name][:, place].astype(int)]
    return replace(log, **tables, naming=naming, action_space=action_space_of(tables["actions"]))
