"""What follows a search: the diagnosis, what the policy does, and its score on other scenarios."""

from dataclasses import replace

from advisor.diagnosis.review import Review, review_policy, review_task
from advisor.envs.simulator import NO_LIMIT
from advisor.envs.spaces import Space
from advisor.envs.spec import EnvSpec
from advisor.errors import InputError
from advisor.evaluation.scoring import Score, score
from advisor.evaluation.seeds import SCORING, derive_seed
from advisor.execution.workers import Workers
from advisor.policies.policy import Policy
from advisor.reporting.result import Result
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from advisor.tuning.amounts import review_reserve, scoring_reserve
from advisor.tuning.forecasts import has_settled
from advisor.tuning.request import Request
from advisor.tuning.run_store import RunStore
from metafeatures import Allowance


def review(
    workers: Workers,
    env_spec: EnvSpec,
    task: Task,
    policy: Policy,
    seed: int,
    limits: tuple[float, float],
    *,
    is_trained: bool,
) -> Review:
    """`limits` are the steps and the seconds of both jobs together."""
    seed, (steps, seconds) = derive_seed(seed, SCORING, 3), limits
    each = steps / 2, seconds / (1 if workers.present > 1 else 2)
    jobs = [
        workers.submit(env_spec, review_policy, task, policy, seed, Allowance(*each), is_trained=is_trained),
        workers.submit(env_spec, review_task, task, policy, seed, Allowance(*each)),
    ]
    return sum(map(workers.result, jobs), Review())


def review_search(workers: Workers, request: Request, store: RunStore, result: Result) -> None:
    state, best = store.state, store.best()
    if not (best and best in store.policies):
        return
    policy, amount, most_steps = store.policies[best], review_reserve(state), state.rules.most_review_steps
    limits = (most_steps, amount) if state.by_clock else (amount, float("inf"))
    is_trained = has_settled(state, state.trials[best[0]])
    result.review = review(workers, request.env_spec, state.task, policy, state.seed, limits, is_trained=is_trained)
    result.env_steps = result.review.steps
    if test_spec := request.test_spec:
        allowance = Allowance(seconds=scoring_reserve(state)) if state.by_clock else Allowance(scoring_reserve(state))
        arguments = derive_seed(state.seed, SCORING, 4), range(state.rules.scoring_episodes), allowance
        result.test = workers.call(test_spec, _score_elsewhere, state.task, policy, *arguments)
        result.test_label, result.env_steps = test_spec.label, result.env_steps + result.test.steps


def require_same_spaces(workers: Workers, env_spec: EnvSpec, test_spec: EnvSpec) -> None:
    """Before the work."""
    tested, trained = (workers.call(each, _spaces_of) for each in (test_spec, env_spec))
    for theirs, ours in zip(tested, trained, strict=True):
        if theirs.form() != ours.form():
            raise InputError(f"The test's {ours.role}s are {theirs}, but those of {env_spec.label} are {ours}.")


def _spaces_of(handle: EnvHandle) -> tuple[Space, Space]:
    return handle.host.observations, handle.host.actions


def _score_elsewhere(
    handle: EnvHandle, task: Task, policy: Policy, seed: int, episodes: range, allowance: Allowance
) -> Score:
    """Its episodes may have another limit."""
    limit = task.limit if handle.declared_limit == NO_LIMIT else handle.declared_limit
    return score(handle, replace(task, limit=limit), policy, seed, episodes, allowance, with_info=True)
