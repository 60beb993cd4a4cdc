"""Thin layers over the API. The environment always runs in a worker, where its crash can be reported."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from advisor.cli import options
from advisor.cli.options import print_json, request_from
from advisor.errors import InputError
from advisor.interrupts import Interrupted, uninterrupted
from advisor.watchdog import DEFAULT_TIMEOUT
lazy from advisor.api.advising import opened_search
lazy from advisor.api.logs import estimate_request, log_name, tune_on_log
lazy from advisor.api.offline import score_trained
lazy from advisor.api.one_design import probe_task, train_request, worker_count
lazy from advisor.api.searching import advise, tune
lazy from advisor.api.training import evaluate_request, is_on_log, policy_of
lazy from advisor.envs import arguments
lazy from advisor.envs.spec import EnvSpec, find
lazy from advisor.evaluation.scoring import Score
lazy from advisor.execution.workers import Workers
lazy from advisor.files import replacing
lazy from advisor.reporting.caveats import training_notes
lazy from advisor.reporting.phrases import baseline_fields, estimate_fields, score_line
lazy from advisor.reporting.terminal import (
    progress_bar,
    show_fields,
    show_kpis,
    show_profile,
    show_recommendation,
    show_training,
)
lazy from advisor.training.stability import DIVERGED
lazy from advisor.tuning.folders import DESIGN_FILE, POLICY_FILE, RESULT_FILE, results_folder


def recommend(
    env: options.OptionalEnv = None,
    transitions: options.Transitions = None,
    columns: options.Columns = None,
    budget: Annotated[str | None, Option(help="Wall time, such as 90s or 5m. Default: 30s.")] = None,
    steps: Annotated[int | None, Option(help="Total environment steps, instead of a time.")] = None,
    no_tune: Annotated[bool, Option("--no-tune", help="Only rank, for one training run of that length.")] = False,
    seed: options.Seed = 0,
    workers: options.WorkerCount = None,
    out: options.Out = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the search in --out. A larger budget extends it.")
    ] = False,
    scheduler: options.Scheduler = None,
    learner: options.Learners = None,
    approximator: options.Approximators = None,
    param: options.ParamRanges = None,
    objective: Annotated[
        str,
        Option(
            metavar="final|online|discounted",
            help="The final policy's return, the return while learning, or the discounted one.",
        ),
    ] = "final",
    target_return: Annotated[float | None, Option(help="Stop once a policy reaches this.")] = None,
    online_steps: Annotated[int | None, Option(help="Steps of learning that the online objective counts.")] = None,
    baseline: options.Baseline = None,
    limits: options.Limits = None,
    start_from: options.StartFrom = None,
    test_env: Annotated[str | None, Option(help="Score once on this environment, which training never sees.")] = None,
    test_kwargs: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="An argument of the environment for that test.")
    ] = None,
    knowledge: options.Knowledge = None,
    server: Annotated[str | None, Option(metavar="URL", help="Get the ranking from this `advisor serve`.")] = None,
    env_kwargs: options.EnvKwargs = None,
    reset_options: options.ResetOptions = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    step_timeout: options.StepTimeout = DEFAULT_TIMEOUT,
    as_json: options.Json = False,
) -> None:
    """Measure a task or a log, rank designs for it, and tune the best."""

    request = request_from(locals(), track=not no_tune, **{"workers": 1} if no_tune else {})
    of_training = target_return, online_steps, baseline, limits or None, start_from, test_env, test_kwargs or None
    if no_tune and (resume or objective != "final" or any(each is not None for each in of_training)):
        raise InputError(
            "--no-tune trains nothing, so it takes no objective, target, baseline, limit, test or --resume."
        )
    if no_tune and transitions:
        raise InputError("Designs for a log are ranked by trying them, so leave --no-tune out.")
    show = (lambda result: print_json(result.to_data())) if as_json else show_recommendation
    with opened_search(request, has_folder=True) as (pool, folder):
        assert folder
        try:
            if no_tune:
                result = advise(pool, request)
                with uninterrupted():
                    result.write_winner(folder)
            else:
                with progress_bar() as announce:
                    result = (tune_on_log if transitions else tune)(pool, request, folder, announce)
        except Interrupted as stop:
            show(stop.result)
            raise
        show(result)


def probe(
    env: options.Env,
    seed: options.Seed = 0,
    env_kwargs: options.EnvKwargs = None,
    reset_options: options.ResetOptions = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    step_timeout: options.StepTimeout = DEFAULT_TIMEOUT,
    as_json: options.Json = False,
) -> None:
    """Measure a task's metafeatures."""

    request = request_from(locals())
    with Workers(1) as workers:
        task = probe_task(workers, env_spec := request.env_spec, seed)
    if as_json:
        print_json({**_task_data(env_spec), "profile": task.profile.to_data(), "notes": task.notes})
    else:
        show_profile(task.name, task.profile, task.notes)


def train(
    design: Annotated[Path | None, Argument(help="A design.yaml. Options override it.")] = None,
    env: options.OptionalEnv = None,
    learner: options.Learner = None,
    approximator: options.Approximator = None,
    param: options.Params = None,
    steps: Annotated[int | None, Option(help="Training steps. Default: 200,000.")] = None,
    budget: Annotated[str | None, Option(help="Wall time, such as 10s, instead of steps.")] = None,
    transitions: options.Transitions = None,
    columns: options.Columns = None,
    seed: Annotated[int | None, Option(help="Seed of all randomness. Default: 0.")] = None,
    workers: Annotated[int | None, Option(help="Cores that train the one policy together. Default: 1.")] = None,
    limits: options.Limits = None,
    start_from: options.StartFrom = None,
    out: options.Out = None,
    env_kwargs: options.EnvKwargs = None,
    reset_options: options.ResetOptions = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    step_timeout: options.StepTimeout = DEFAULT_TIMEOUT,
    as_json: options.Json = False,
) -> None:
    """Train one design and score it. The ranking chooses a learner or approximator that is not named."""

    request = request_from(locals())
    env = env or (request.recipe.env if request.recipe else None)
    with Workers(worker_count(request) if env else 0) as pool:
        with results_folder(out, find(env).name if env else log_name(request) if transitions else "log") as folder:
            trained = train_request(pool, request)
            task, trial, policy, env_spec = trained.task, trained.trial, trained.policy, trained.env_spec
            if policy:
                with uninterrupted():
                    policy.save(folder / POLICY_FILE)
                    policy.recipe.save(folder / DESIGN_FILE)
        score = score_trained(pool, env_spec, task, policy) if policy and env_spec and task else Score([])
    notes, path = training_notes(task, trial, score), str(folder / POLICY_FILE) if policy else None
    data = {
        **_task_data(env_spec),
        **trial.design.to_data(),
        "env_steps": trial.steps,
        "train_seconds": trial.train_seconds,
        "diverged": trained.stability == DIVERGED,
        "stability": trained.stability,
        "stochastic": policy and policy.stochastic,
        "mean_return": score.mean_return,
        "ci95": score.ci95,
        "episodes": score.episodes,
        "curve": [point._asdict() for point in trial.curve],
        "policy": path,
        "notes": notes,
    }
    if policy:
        with replacing(folder / RESULT_FILE) as file:
            file.write(json.dumps(data, indent=1, allow_nan=False).encode())
    if as_json:
        print_json(data)
    else:
        show_training(task, trial, score, path, notes)


def evaluate(
    policy: Annotated[Path, Argument(help="A policy.npz.", show_default=False)],
    env: options.OptionalEnv = None,
    transitions: options.Transitions = None,
    columns: options.Columns = None,
    episodes: Annotated[int, Option(help="How many to play.")] = 100,
    baseline: options.Baseline = None,
    seed: options.Seed = 0,
    env_kwargs: options.EnvKwargs = None,
    reset_options: options.ResetOptions = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    step_timeout: options.StepTimeout = DEFAULT_TIMEOUT,
    as_json: options.Json = False,
) -> None:
    """Score a saved policy on fresh episodes, or estimate its return from a log."""

    request = request_from(locals())
    if is_on_log(request):
        estimate, notes = estimate_request(request, policy_of(request))
        if as_json:
            print_json({**estimate.to_data(), "estimate": estimate.to_data(), "notes": notes})
        else:
            show_fields(estimate_fields(estimate), notes)
        return
    with Workers(1) as workers:
        env_spec, score, notes = evaluate_request(workers, request)
    if as_json:
        scores = {"episodes": score.episodes, "mean_return": score.mean_return, "ci95": score.ci95}
        more = {"baseline": score.baseline and score.baseline.to_data(), "kpis": score.kpis}
        print_json({**_task_data(env_spec), **scores, **more, "notes": notes})
    else:
        fields = [("Task", env_spec.label), ("Return", score_line(score))]
        show_fields(fields + (baseline_fields(score.baseline) if score.baseline else []), notes)
        show_kpis(score.kpis)


def _task_data(env_spec: EnvSpec | None) -> dict[str, Any]:
    return {"env": env_spec and env_spec.name, "env_kwargs": arguments.to_data(env_spec.kwargs if env_spec else {})}
