"""Set up and run a prediction method on a task."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from advisor.approximators import APPROXIMATORS
from advisor.designs.design import Design, checked_params, known_name, require_effect, require_kind
from advisor.envs.chunks import in_chunks
from advisor.envs.rules import probability_count
from advisor.errors import InputError, unknown
from advisor.evaluation.seeds import TRAINING, derive_seed
from advisor.learners.experience import reserve
from advisor.learners.interface import GAMMA, LearnerConfig
from advisor.parameters import Params
from advisor.policies.acting import Actor
from advisor.prediction.given_policies import build_given_policy
from advisor.prediction.methods import (
    METHODS,
    STORED,
    UNCOVERED,
    build_predictor,
    has_finished,
    predict_steps,
    solve_stored,
)
from advisor.prediction.values import Values
from advisor.preprocessing import adapter as adapters
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from metafeatures import Allowance

_AVERAGED = 50  # unless α is given, the weights are their mean at so many moments in the later half
_PLAIN_ADAPTERS = {"history": 1, "action_repeat": 1, "ordered_actions": False}


def settings(task: Task, method: str, approximator: str | None, given: Params) -> tuple[str, Params]:
    """Unless α is given, it falls, so that the estimate settles."""
    example = task.counterexample
    tabular = not Design("sarsa", "table").objection(task.profile, 0)
    name = known_name("approximator", approximator or (example and example.approximator) or ("tiles", "table")[tabular])
    require_kind(f"method={method}", METHODS[method].needs, name)
    scaling = replace(adapters.PARAMETERS[0], words=("range", "standard", "none"))
    declared = {
        item.name: item for item in (*METHODS[method].parameters, GAMMA, *APPROXIMATORS[name].parameters, scaling)
    }
    for key in given:
        if key not in declared:
            raise unknown(f"parameter of {method} + {name}:", key, declared)
    falling = "averaging" if "gridded" in APPROXIMATORS[name].kinds else "decaying"
    preset = example.params if example else {} if "alpha" in given else {"step_size": falling, "decay_steps": 1e4}
    params = checked_params(
        declared, {key: (preset | given).get(key, item.default) for key, item in declared.items()}, name
    )
    for key in given:
        require_effect(declared[key], params, given)
    if reason := Design("sarsa", name).with_defaults(params).objection(task.profile, 0):
        raise InputError(f"{name} cannot hold this task's values: {reason}.")
    return name, params


def estimate(
    handle: EnvHandle,
    task: Task,
    method: str,
    name: str,
    params: Params,
    rules: list[Any],
    steps: float,
    episodes: int,
    seed: int,
    averages: bool = False,
) -> Values:
    example, approximator, (policy, behaviour) = task.counterexample, APPROXIMATORS[name], rules
    behaviour = example.behaviour if example and behaviour is None else behaviour
    if behaviour is not None and not probability_count(task.interface.actions):
        raise InputError("Off-policy estimates need an action that is one discrete choice.")
    if behaviour is not None and params.get("trace") == "true-online":
        raise InputError("trace=true-online is on-policy only. Leave out the behaviour, or choose another trace.")
    full = params | _PLAIN_ADAPTERS | {"reward_scaling": "none" if example else "fixed"}
    adapter, inputs = adapters.build_adapter(task.interface, full, approximator.boxed, squashes=False)
    config = LearnerConfig(full, approximator, inputs, adapter.decoder, np.random.default_rng([seed, 2]), 1, task.limit)
    model, sim = config.model(1), handle.start(task, derive_seed(seed, TRAINING))
    if example and name == example.approximator:
        example.set_weights(model.weights, model.block)
    spare, named = Actor(adapter, model, np.zeros(1, np.float32)), {"policy": policy, "behaviour": behaviour}
    given_policies = [
        build_given_policy(rule, role, task, sim, spare)
        for role, rule in named.items()
        if rule is not None or role == "policy"
    ]
    predictor = build_predictor(METHODS[method], config, model, sim, [given for given, _ in given_policies], episodes)
    allowance = Allowance(steps)
    predict_steps(sim, adapter, predictor, 0)  # the one call that has its types checked
    taken, mean, goes_on = 0, np.zeros(len(model.weights)), True

    def advance(chunk: int) -> bool:
        nonlocal goes_on, predictor
        predictor = reserve(predictor, chunk)
        return (goes_on := goes_on and predict_steps.compile()(sim, adapter, predictor, chunk))

    parts = 2 * _AVERAGED if averages and steps < math.inf else 1
    for parts_left in range(parts, 0, -1):
        taken += in_chunks(sim.clock, advance, allowance.share(1 / parts_left))
        mean += model.weights / np.float64(min(parts, _AVERAGED)) if parts_left <= _AVERAGED else 0
    model.weights[:] = mean
    if predictor.counts[UNCOVERED]:
        raise InputError(
            "The behaviour gives no probability to an action that the policy takes, so it cannot show its value."
        )
    if METHODS[method].rule == STORED:
        solve_stored(method, predictor, params)
    diverged = not (goes_on or has_finished(predictor))
    reader = adapter._replace(decoder=adapter.decoder._replace(masked=False))
    return Values(method, name, params, taken, diverged, task.interface.observations, reader, model)
