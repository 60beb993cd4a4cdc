"""Grow-Support (Boyan and Moore 1995): fit only returns that were achieved, and widen that set from the ends.

Its model of the task is the stored steps: from any state, an action does what it did in the nearest stored state.
So the states are the rows' next states, and each action leads from one row to another.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from advisor.approximators.descent import DESCENT
from advisor.approximators.fitting import Sample, scan
from advisor.approximators.neighbours import KNN, Neighbours, blank
from advisor.kernels import Bools, Doubles, Ints
from advisor.learners.batch.collecting import backed_up, batch_learner, choices_of, legal_only, stored_rows, with_model
from advisor.learners.batch.fitted_q import regression
from advisor.learners.experience import Transitions
from advisor.learners.interface import Batch, Fit, Progress
from advisor.learners.visits import COUNT_BONUS
from advisor.parameters import Parameter, Span

_FINAL_FITS, _LONGEST_ROLLOUT = 10, 1000


def _refit(batch: Batch) -> Iterator[Progress]:
    config, agent, rows = batch.config, batch.agent, stored_rows(batch.agent.experience)
    gamma, outputs, states = config.params["gamma"], len(agent.outputs), np.arange(len(rows.rewards))
    if not rows.terminal.any():
        yield lambda: Fit(agent, note="No episode has terminated, so grow-support has nothing to grow from.")
        return
    everything = Sample(
        config.params, agent.model, outputs, rows.inputs, choices_of(rows), rows.next_inputs, config.rng, batch.pause
    )
    moves, possible = _moves(everything, rows)
    supported, achieved, model = rows.terminal.copy(), np.zeros(len(states)), config.model(1)

    def result() -> Fit:
        beyond = np.where(supported, achieved, achieved.min() - config.params["tolerance"])
        fitter = regression(config.approximator, replace(everything, queries=rows.next_inputs[:1]))
        for _ in range(_FINAL_FITS):
            fitter.fit(backed_up(rows, beyond, gamma))
        note = f"The support covers {supported.mean():.0%} of the stored states."
        return Fit(with_model(agent, fitter.model()), verdict="converged" if stalled else None, note=note)

    stalled = False
    for _ in range(config.params["iterations"]):
        support = np.flatnonzero(supported)
        sample = replace(everything, model=model, outputs=1, inputs=rows.next_inputs[support], choices=0 * support)
        fitter = regression(config.approximator, sample)
        fitter.fit(achieved[support])
        promised, model = np.where(rows.terminal, 0, fitter.predict()[:, 0]), fitter.model()
        greedy = np.where(possible, backed_up(rows, promised, gamma)[moves], -np.inf).argmax(axis=1)
        earned, arrives = _roll_out(moves[states, greedy], rows, supported, achieved, gamma)
        kept = supported | (arrives & (earned >= promised - config.params["tolerance"]))
        best = np.where(possible & kept[moves], backed_up(rows, earned, gamma)[moves], -np.inf).max(axis=1)
        joins = ~supported & np.isfinite(best)
        supported, achieved, stalled = supported | joins, np.where(joins, best, achieved), not joins.any()
        yield result
        if stalled:
            return


def _moves(sample: Sample, rows: Transitions) -> tuple[Ints, Bools]:
    """For each state and action, the row that it follows, and whether it has one and is legal."""
    nearest = Neighbours(replace(sample, model=blank({"neighbours": 1}, sample.inputs.shape[1], sample.outputs)))
    places = nearest.places.reshape(-1, sample.outputs)
    legal = np.isfinite(legal_only(np.zeros(places.shape, np.float32), rows))
    return np.append(nearest.rows, 0)[places], legal & (places < len(nearest.rows))


def _roll_out(
    following: Ints, rows: Transitions, supported: Bools, achieved: Doubles, gamma: float
) -> tuple[Doubles, Bools]:
    """Every state's return on its way to the support, and whether it arrives. Each round doubles the steps taken."""
    earned = np.where(supported, achieved, rows.rewards[following])
    discount, following = np.where(supported, 0, gamma), np.where(supported, np.arange(len(following)), following)
    for _ in range(min(_LONGEST_ROLLOUT, len(following)).bit_length()):
        earned, discount = earned + discount * earned[following], discount * discount[following]
        following = following[following]
    return earned, supported[following]


GROW_SUPPORT = batch_learner(
    "grow-support",
    "Fits only returns that were achieved, so it cannot diverge; for reaching a goal",
    2,
    (
        Parameter("iterations", 50, "The most rounds of growth in each fit", 1, 1e6),
        Parameter(
            "tolerance", 5.0, "By how much a rollout may fall short, in scaled rewards", 0, 1e6, Span(0.5, 50, log=True)
        ),
        COUNT_BONUS,
        *DESCENT,
    ),
    needs=("fitted", "differentiable"),
    kernels=(scan, *KNN.fitting_kernels),
    libraries=KNN.libraries,
    refit=_refit,
    defaults={"epochs": 3, "count_bonus": 1.0},
)
