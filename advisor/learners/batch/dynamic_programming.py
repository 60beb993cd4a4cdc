"""Value iteration and generalised policy iteration, on a model that is counted from experience."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from advisor.approximators.fitting import scan
from advisor.approximators.interface import Model
from advisor.errors import InputError
from advisor.kernels import Doubles
from advisor.learners.batch.collecting import batch_learner, choices_of, stored_rows
from advisor.learners.batch.tallies import Mdp, Tally, as_mdp, iterate, solve, tallied
from advisor.learners.experience import emptied
from advisor.learners.interface import Batch, Fit, Progress
from advisor.parameters import Parameter

MODEL = Parameter(
    "model",
    "learned",
    "given plans on the environment's own table `P`, once sampled steps agree with it",
    words=("learned", "given"),
)
_SURPRISE = 6.0  # standard errors beyond which sampled steps contradict a given table


def _refit(batch: Batch) -> Iterator[Progress]:
    agent, params, rows = batch.agent, batch.config.params, stored_rows(batch.agent.experience)
    model, outputs, ones = agent.model, len(agent.outputs), np.ones(len(rows.rewards))
    planned = tally = tallied(batch.memory, model, outputs, rows, choices_of(rows), ones, batch.pause)
    if params["model"] == "given":
        given, probabilities = batch.given()
        planned = tallied(None, model, outputs, given, choices_of(given), probabilities, batch.pause)
        _require_agreement(tally, planned)
    mdp, gamma = as_mdp(planned, outputs), params["gamma"]
    config = partial(solve, mdp, gamma, sweeps=params.get("sweeps", 1), pause=batch.pause)
    start = np.maximum.reduceat(model.weights[mdp.pairs] * np.float64(len(model.active)), mdp.first_pairs[:-1])
    start *= gamma < 1  # without discounting, a value that was once too high can hold itself up in a loop
    values, settled = config(np.full(len(start), -np.inf), start, rounds=params["iterations"])
    cautious = _with_values(model, mdp, outputs, values, np.minimum.reduceat(values, mdp.first_pairs[:-1]) - 1e-3)
    result = partial(Fit, memory=tally, verdict="converged" if settled else None)
    agent = agent._replace(model=cautious, behaviour=cautious, fades=False, experience=emptied(agent.experience))
    yield partial(result, agent)
    if params["curiosity"] and batch.goes_on:
        # R-max (Brafman and Tennenholtz 2002): a pair that has had too few tries is worth more than any other.
        hope = 10 * (np.abs(values).max() + 1)
        rare = planned.legal.copy()
        rare[mdp.pairs] = mdp.tries < params["curiosity"] * np.sqrt(np.median(mdp.tries))
        floors = np.where(rare.reshape(-1, outputs)[mdp.cells // outputs].any(axis=1), hope, -np.inf)
        hopeful, _ = config(
            floors, np.maximum.reduceat(values, mdp.first_pairs[:-1]), rounds=params["iterations"] // 10 + 1
        )
        behaviour = _with_values(model, mdp, outputs, hopeful, np.full(len(floors), hope))
        behaviour.weights[rare] = 1.001 * hope / len(model.active)
        yield partial(result, agent._replace(behaviour=behaviour, fades=True))


def _with_values(model: Model, mdp: Mdp, outputs: int, values: Doubles, untried: Doubles) -> Model:
    """`untried` is for the other actions of each cell. The outputs are the mean over the tilings."""
    weights = np.zeros((len(model.weights) // outputs, outputs))
    weights[mdp.cells // outputs] = untried[:, None]
    weights.flat[mdp.pairs] = values
    return model._replace(weights=(weights.ravel() / len(model.active)).astype(np.float32))


def _require_agreement(sampled: Tally, given: Tally) -> None:
    places = np.searchsorted(given.keys, sampled.keys).clip(max=len(given.keys) - 1)
    pair_of = np.unique(given.pairs_and_successors()[0], return_inverse=True)[1]
    counts = np.bincount(places, sampled.counts, len(given.keys))
    tries, probabilities = (
        np.bincount(pair_of, counts)[pair_of],
        given.counts / np.bincount(pair_of, given.counts)[pair_of],
    )
    gaps, seen = (
        sampled.rewards - sampled.counts * (given.rewards / given.counts)[places],
        np.abs(sampled.rewards).max(),
    )
    if (given.keys[places] != sampled.keys).any():
        fault = "a step led where the table gives no probability"
    elif (
        np.abs(counts - tries * probabilities)
        > _SURPRISE * (1 + np.sqrt(tries * probabilities * (1 - probabilities).clip(0)))
    ).any():
        fault = "outcomes came at other rates than the table's"
    elif (np.abs(gaps) > 1e-4 * seen).any():
        fault = "the rewards were not the table's"
    else:
        return
    raise InputError(f"The environment's table P does not describe it: {fault}. Leave out model=given.")


_learner = partial(
    batch_learner,
    needs=("gridded",),
    kernels=(scan, iterate),
    refit=_refit,
    defaults={"refits": 8, "epsilon": 0.1},
    pair_defaults={"tiles": {"refits": 3, "resolution": 12, "tilings": 4}},
)
_SHARED = (
    Parameter(
        "curiosity",
        1.0,
        "Seek pairs with fewer tries than this × √(the median's); 0 for never",
        0,
        1e6,
        (0.0, 1.0, 3.0),
    ),
    MODEL,
)
_ROUNDS = "The most improvements of the policy in each fit"
VALUE_ITERATION = _learner(
    "value-iteration",
    "Plans on a model that it counts from experience",
    1,
    (Parameter("iterations", 1000, _ROUNDS, 1, 1e7), *_SHARED),
)
POLICY_ITERATION = _learner(
    "policy-iteration",
    "Evaluates and improves a policy in turn, on a counted model",
    1,
    (
        Parameter("iterations", 100, _ROUNDS, 1, 1e7),
        Parameter("sweeps", 20, "Of evaluation for each policy; 1 is value iteration", 1, 1e6),
        *_SHARED,
    ),
)
