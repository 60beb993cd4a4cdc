"""Least-squares policy iteration (Lagoudakis and Parr 2003)."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from advisor.approximators.fitting import outputs_at, scan
from advisor.learners.batch.collecting import (
    backed_up,
    batch_learner,
    choices_of,
    is_runaway,
    legal_only,
    stored_rows,
    with_model,
)
from advisor.learners.batch.least_squares import MOST_DENSE_WEIGHTS, RIDGE, lstd_for
from advisor.learners.interface import Batch, Fit, Progress
from advisor.parameters import Parameter

_SETTLED, _SWINGING = 0.002, 0.2  # shares of the rows whose greedy action changes in one round


def _refit(batch: Batch) -> Iterator[Progress]:
    """Keeps the round with the least Bellman error, since the rounds may go in a cycle."""
    agent, params, rows = batch.agent, batch.config.params, stored_rows(batch.agent.experience)
    outputs, choices, each = len(agent.outputs), choices_of(rows), np.arange(len(rows.rewards))
    lstd = lstd_for(agent.model)(agent.model, outputs, rows, choices, np.ones(len(each)), params, batch.pause)
    greedy = legal_only(outputs_at(agent.model, rows.next_inputs, outputs, batch.pause), rows).argmax(axis=1)
    seen, best, least = {hash(greedy.tobytes())}, agent.model, np.inf
    for _ in range(params["iterations"]):
        model = lstd.solve(greedy)
        here, ahead = (outputs_at(model, inputs, outputs, batch.pause) for inputs in (rows.inputs, rows.next_inputs))
        greedy, before = legal_only(ahead, rows).argmax(axis=1), greedy
        error = np.mean((backed_up(rows, ahead[each, greedy], params["gamma"]) - here[each, choices]) ** 2)
        changed, repeats = np.mean(greedy != before), hash(greedy.tobytes()) in seen
        seen.add(hash(greedy.tobytes()))
        if not is_runaway(here, rows) and (error < least or changed <= _SETTLED):
            best, least = model, float(error)
        verdict = "oscillating" if changed > _SWINGING else "converged"
        over = repeats or changed <= _SETTLED
        yield partial(
            Fit, with_model(agent, best), verdict="diverged" if over and least == np.inf else verdict if over else None
        )
        if over:
            return


LSPI = batch_learner(
    "lspi",
    "Policy iteration, with each policy's values solved by least squares",
    1,
    (Parameter("iterations", 12, "The most policies in each fit", 1, 1000), RIDGE),
    needs=("linear",),
    kernels=(scan,),
    libraries=("scipy.sparse.linalg",),
    refit=_refit,
    defaults={"gamma": 0.98},
    pair_defaults={
        "rbf": {"resolution": 4},
        "fourier": {"order": 2},
        "soft-aggregation": {"resolution": 5},
        "tiles": {"resolution": 5, "ridge": 0.3},
    },
    most_dense_weights=MOST_DENSE_WEIGHTS,
)
