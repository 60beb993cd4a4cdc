"""Fitted Q-iteration (Gordon 1995; Ernst, Geurts and Wehenkel 2005): regress on the last fit's backups, and repeat."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from advisor.approximators.descent import DESCENT, Descent, MinibatchDescent
from advisor.approximators.fitting import Regression, Sample, outputs_at, scan
from advisor.approximators.interface import Approximator
from advisor.kernels import Doubles, Ints
from advisor.learners.batch.collecting import batch_learner, choices_of, is_runaway, legal_only, stored_rows, with_model
from advisor.learners.experience import N_STEPS, Transitions
from advisor.learners.interface import Batch, Fit, Progress
from advisor.parameters import Parameter

_SETTLED = 1e-4  # the largest change, as a share of the largest value


def regression(approximator: Approximator, sample: Sample) -> Regression:
    by_descent = MinibatchDescent if "minibatch" in approximator.kinds else Descent
    return (approximator.regression or by_descent)(sample)


def _refit(batch: Batch) -> Iterator[Progress]:
    config, agent, rows = batch.config, batch.agent, stored_rows(batch.agent.experience)
    outputs, params = len(agent.outputs), config.params
    values = outputs_at(agent.model, rows.next_inputs, outputs, batch.pause)
    sample = Sample(
        params, agent.model, outputs, rows.inputs, choices_of(rows), rows.next_inputs, config.rng, batch.pause
    )
    fitter, best = regression(config.approximator, sample), _best(legal_only(values, rows))

    returns, discounts, ends = _sums_ahead(rows, agent.experience.added[0], params["n_steps"], params["gamma"])

    def result(verdict: str | None) -> Fit:
        return Fit(with_model(agent, fitter.model()), verdict=verdict)

    for _ in range(params["iterations"]):
        batch.pause()
        fitter.fit(returns + discounts * best[ends])
        best, before = _best(legal_only(fitter.predict(), rows)), best
        if is_runaway(best, rows):
            yield partial(result, "diverged")
            return
        if np.abs(best - before).max() <= _SETTLED * np.abs(best).max():
            yield partial(result, "converged")
            return
        yield partial(result, None)


def _sums_ahead(rows: Transitions, added: int, steps: int, gamma: float) -> tuple[Doubles, Doubles, Ints]:
    """For each row, the rewards of up to so many steps, then the discount and the row of the value after them."""
    size = len(rows.rewards)
    returns, discounts, ends = rows.rewards.astype(float), np.full(size, gamma), np.arange(size)
    for _ in range(steps - 1):
        goes_on = rows.continues[ends] & (ends != (added - 1) % size)
        ends = (ends + goes_on) % size
        returns += goes_on * discounts * rows.rewards[ends]
        discounts *= np.where(goes_on, gamma, 1)
    return returns, discounts * ~rows.terminal[ends], ends


def _best(values: np.ndarray) -> np.ndarray:
    """By columns, which is far quicker than along short rows."""
    return reduce(np.maximum, values.T)


FITTED_Q = batch_learner(
    "fitted-q",
    "Value iteration by repeated regression on all stored steps",
    1,
    (Parameter("iterations", 50, "The most regressions in each fit", 1, 1e6, (20, 50, 100)), N_STEPS, *DESCENT),
    needs=("fitted", "differentiable"),
    kernels=(scan,),
    refit=_refit,
    defaults={"gamma": 0.98},
)
