"""`bc` and `iql`: both fit a policy to the logged actions, and differ in how much each step counts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from advisor.approximators.interface import Model
from advisor.errors import InputError
from advisor.kernels import BoolTable, Doubles, FloatTable, Ints
from advisor.learners import experience
from advisor.learners.distributions import ORDERED_ACTIONS, by_sampling, output_count
from advisor.learners.interface import GAMMA, Learner, LearnerConfig, LogTask
from advisor.learners.log_steps import add_later_rows
from advisor.learners.logged.critic import fitted_critic
from advisor.nn.regression import KERNELS, Regression, falling, softmax
from advisor.parameters import Parameter, Params, Span

_FEWEST_UPDATES, _BETWEEN_PAUSES = 600, 200
_NEAR = 0.03  # of a number's range: beyond it an error counts by its size, and so the fit tends to the median
_MOST_WEIGHT, _LEAST_VARIANCE = 100.0, 1e-4

_SHARED = (
    Parameter("learning_rate", 4e-3, "Adam's first step size, which falls to 0", 0, 1e3),
    experience.batch_size(128),
    Parameter("updates", 6000, "The most minibatches for each network", 1, 1e9),
    Parameter("n_epochs", 60, "The most passes over a log that is not tiny", 1, 1e6),
    Parameter("weight_decay", 0.05, "As in AdamW", 0, 10),
    ORDERED_ACTIONS,
)


def updates_for(params: Params, rows: int) -> int:
    return min(params["updates"], max(params["n_epochs"] * rows // params["batch_size"], _FEWEST_UPDATES))


def _clone(task: LogTask, weights: Doubles) -> Model:
    config, kept = task.config, weights != 0
    params, heads, model = (
        config.params,
        config.decoder.heads,
        config.model(output_count(config.decoder, config.params)),
    )
    inputs, decisions, allowed = task.steps.inputs[kept], task.decisions[kept], task.allowed[kept]
    shares = (weights[kept] / weights[kept].mean()).astype(np.float32)[:, None]

    def errors(outputs: FloatTable, rows: Ints) -> FloatTable:
        return _errors(heads, outputs, decisions[rows], allowed[rows]) * shares[rows]

    regression = Regression(model.layout, model.weights, params["batch_size"], config.rng)
    rates = falling(params["learning_rate"], updates_for(params, len(inputs)))
    for start in range(0, len(rates), _BETWEEN_PAUSES):
        task.pause()
        regression.descend(inputs, errors, rates[start : start + _BETWEEN_PAUSES], params["weight_decay"])
    return model


def _errors(heads: Ints, outputs: FloatTable, decisions: FloatTable, allowed: BoolTable) -> FloatTable:
    """Of the cross-entropy for a choice, and of Huber's loss for a number. A deviation is that of the residuals."""
    errors, at, width = np.empty_like(outputs), 0, outputs.shape[1] - np.count_nonzero(heads == 0)
    numbers: Any = slice(width) if not heads.any() else np.cumsum(np.maximum(heads, 1))[heads == 0] - 1
    if width < outputs.shape[1]:
        residuals = outputs[:, numbers] - decisions[:, heads == 0]
        errors[:, numbers] = (residuals / _NEAR).clip(-1, 1)
        errors[:, width:] = (0.1 - 0.1 * (residuals**2 + _LEAST_VARIANCE) * np.exp(-2 * outputs[:, width:])).clip(-1)
    for head, choices in enumerate(heads.tolist() if heads.any() else ()):
        if choices:
            logits = outputs[:, at : at + choices]
            errors[:, at : at + choices] = softmax(np.where(allowed, logits, -np.inf) if allowed.size else logits)
            errors[np.arange(len(errors)), at + decisions[:, head].astype(int)] -= 1
        at += max(choices, 1)
    return errors


def _fit_bc(task: LogTask) -> Model:
    log = task.steps.log
    least = np.quantile(log.returns[np.unique(log.episodes)], 1 - task.config.params["best_share"], method="lower")
    return _clone(task, 1.0 * (log.returns[log.episodes] >= least))


def _fit_iql(task: LogTask) -> Model:
    """`beta` is for advantages in units of their deviation, so it suits any scale of rewards."""
    steps, params = task.steps, task.config.params
    settings = params["gamma"], params["expectile"], updates_for(params, len(steps.log))
    advantages = fitted_critic(steps, task.seed, *settings, task.pause).advantages(steps.inputs, steps.log.actions)
    exponents = params["beta"] * advantages.astype(float) / (advantages.std() or 1)
    return _clone(task, np.exp(exponents.clip(-30, np.log(_MOST_WEIGHT))))


def _refuse_to_act(_config: LearnerConfig) -> Any:
    raise InputError("This learner only reads a log. Give one with --transitions.")


def _learner(name: str, summary: str, fit: Callable[[LogTask], Model], *parameters: Parameter) -> Learner:
    return Learner(
        name=name,
        summary=summary,
        revision=1,
        needs=("minibatch",),
        parameters=(*parameters, *_SHARED),
        build=_refuse_to_act,
        kernels=(add_later_rows, *KERNELS),
        randomness=by_sampling,
        defaults={"scaling": "standard"},
        fit_to_log=fit,
    )


BC = _learner(
    "bc",
    "Behaviour cloning: it does what the log usually did",
    _fit_bc,
    Parameter(
        "best_share", 1.0, "Share of the episodes that it imitates, the best first", 0, 1, Span(0.1, 1, log=True)
    ),
)
IQL = _learner(
    "iql",
    "Implicit Q-learning: it favours the logged actions that did better, and judges no others",
    _fit_iql,
    Parameter("beta", 3.0, "How strongly it favours better actions", 0, 1e3, Span(0.5, 10, log=True)),
    Parameter("expectile", 0.7, "0.5 values the log's own behaviour, and 1 its best", 0.5, 1, (0.5, 0.7, 0.9)),
    Parameter("gamma", GAMMA.default, GAMMA.meaning, 0, 1, (0.9, 0.97, 0.99)),
)
