"""Thin layers over the API. The environment always runs in a worker, where its crash can be reported."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from advisor.cli import options
from advisor.cli.options import assignments, env_arguments, print_json
from advisor.errors import InputError
from advisor.interrupts import Interrupted
from advisor.watchdog import DEFAULT_TIMEOUT
lazy from advisor.api.requests import Request, probe_task, train_request
lazy from advisor.api.searching import advise, tune
lazy from advisor.api.training import evaluate_policy, score_trained, source_for
lazy from advisor.reporting.caveats import training_notes
lazy from advisor.reporting.phrases import score_line
lazy from advisor.reporting.store import Store
lazy from advisor.reporting.terminal import progress_bar, show_fields, show_profile, show_recommendation, show_training
lazy from advisor.storage.folders import DESIGN_FILE, POLICY_FILE, results_folder
lazy from advisor.tasks import arguments
lazy from advisor.tasks.source import Source, find
lazy from advisor.trials.policy import load
lazy from advisor.trials.recipe import read_recipe
lazy from advisor.trials.scoring import Score
lazy from advisor.trials.stability import DIVERGED
lazy from advisor.tuning.budget import Budget
lazy from advisor.tuning.order import Order, goal_for
lazy from advisor.tuning.space import SearchSpace
lazy from advisor.tuning.workers import Workers, hire


def recommend(
    env: options.Env,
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
    baseline: Annotated[
        str | None, Option(metavar="FILE.py:FUNCTION", help="Your present rule, to score on the same episodes.")
    ] = None,
    knowledge: options.Knowledge = None,
    server: Annotated[str | None, Option(metavar="URL", help="Get the ranking from this `advisor serve`.")] = None,
    env_kwargs: options.EnvKwargs = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    step_timeout: options.StepTimeout = DEFAULT_TIMEOUT,
    as_json: options.Json = False,
) -> None:
    """Measure a task, rank designs for it, and tune the best."""

    if no_tune and (resume or objective != "final" or (target_return, online_steps, baseline) != (None, None, None)):
        raise InputError("--no-tune trains nothing, so it takes no objective, target, baseline or --resume.")
    if not no_tune:
        Store.chosen().require_ready()

    source = find(env, env_arguments(env_kwargs), max_episode_steps, step_timeout).with_baseline(baseline)
    space, allowed = SearchSpace(learner or [], approximator or [], assignments(param)), Budget(budget, steps)
    goal = goal_for(objective, target_return, online_steps, space)
    order = Order(source, allowed, space, goal, seed, knowledge, server)
    show = (lambda result: print_json(result.to_data())) if as_json else show_recommendation
    with results_folder(out, source.name, resume) as folder, hire(1 if no_tune else workers, scheduler) as pool:
        try:
            if no_tune:
                result = advise(pool, order)
                result.write_winner(folder)
            else:
                with progress_bar(lambda: 1 - allowed.left / allowed.total) as announce:
                    result = tune(pool, order, folder, track=True, announce=announce)
        except Interrupted as stop:
            show(stop.result)
            raise
    show(result)


def probe(
    env: options.Env,
    seed: options.Seed = 0,
    env_kwargs: options.EnvKwargs = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    step_timeout: options.StepTimeout = DEFAULT_TIMEOUT,
    as_json: options.Json = False,
) -> None:
    """Measure a task's metafeatures."""

    source = find(env, env_arguments(env_kwargs), max_episode_steps, step_timeout)
    with Workers(1) as workers:
        task = probe_task(workers, source, seed)
    if as_json:
        print_json({**_task_data(source), "profile": task.profile.to_data(), "notes": task.notes})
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
    transitions: Annotated[Path | None, Option(help="Learn from this CSV or Parquet log, not by acting.")] = None,
    seed: Annotated[int | None, Option(help="Seed of all randomness. Default: 0.")] = None,
    out: options.Out = None,
    env_kwargs: options.EnvKwargs = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    step_timeout: options.StepTimeout = DEFAULT_TIMEOUT,
    as_json: options.Json = False,
) -> None:
    """Train one design and score it. The ranking chooses a learner or approximator that is not named."""

    recipe, names = read_recipe(design) if design else None, (learner, approximator, assignments(param))
    request = Request(
        env, env_arguments(env_kwargs), max_episode_steps, step_timeout, seed, steps, budget, transitions, names
    )
    env = env or (recipe.env if recipe else None)
    name = find(env).name if env else transitions.stem if transitions else "log"
    with Workers(1 if env else 0) as workers:
        with results_folder(out, name) as folder:
            trained = train_request(workers, recipe, request)
            task, trial, policy, source = trained.task, trained.trial, trained.policy, trained.source
            if policy:
                policy.save(folder / POLICY_FILE)
                policy.recipe.save(folder / DESIGN_FILE)
        score = score_trained(workers, source, task, policy) if policy and source and task else Score([])
    notes, path = training_notes(task, trial, score), str(folder / POLICY_FILE) if policy else None
    if as_json:
        spent = {"env_steps": trial.steps, "train_seconds": trial.train_seconds}
        ending = {
            "diverged": trial.stability == DIVERGED,
            "stability": trial.stability,
            "stochastic": policy and policy.stochastic,
        }
        scores = {"mean_return": score.mean_return, "ci95": score.ci95, "curve": [p._asdict() for p in trial.curve]}
        print_json(
            {
                **_task_data(source),
                **trial.design.to_data(),
                **spent,
                **ending,
                **scores,
                "policy": path,
                "notes": notes,
            }
        )
    else:
        show_training(task, trial, score, path, notes)


def evaluate(
    policy: Annotated[Path, Argument(help="A policy.npz.", show_default=False)],
    env: options.Env,
    episodes: Annotated[int, Option(help="How many to play.")] = 100,
    seed: options.Seed = 0,
    env_kwargs: options.EnvKwargs = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    step_timeout: options.StepTimeout = DEFAULT_TIMEOUT,
    as_json: options.Json = False,
) -> None:
    """Score a saved policy on fresh episodes."""

    loaded = load(policy)
    source = source_for(loaded, env, env_arguments(env_kwargs), max_episode_steps, step_timeout)
    with Workers(1) as workers:
        score, notes = evaluate_policy(workers, source, loaded, episodes, seed)
    if as_json:
        scores = {"episodes": score.episodes, "mean_return": score.mean_return, "ci95": score.ci95}
        print_json({**_task_data(source), **scores, "notes": notes})
    else:
        show_fields([("Task", source.label), ("Return", score_line(score))], notes)


def _task_data(source: Source | None) -> dict[str, Any]:
    return {"env": source and source.name, "env_kwargs": arguments.to_data(source.kwargs if source else {})}
