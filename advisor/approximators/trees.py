"""Sums of scikit-learn's regression trees, as flat arrays: a forest that averages, and boosting.

Layout: where each output's roots end, the roots, then each node's input and right child (0 in a leaf). A left child
follows its parent. The constants are the thresholds, and the weights the values of the leaves.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy import float32 as f32
lazy from sklearn import config_context
lazy from sklearn.tree import ExtraTreeRegressor

from advisor.approximators.fitting import Sample, blend, chunks
from advisor.approximators.interface import NO_FLOATS, NO_INDICES, Approximator, Model
from advisor.kernels import Doubles, Floats, FloatTable, Indices, Ints, kernel
from advisor.parameters import Parameter, Params, Span
from advisor.preprocessing.adapter import Inputs

_MOST_ROWS = 50_000  # that choose one tree's splits
_REGROWN_AT = (0, 4, 16, 48)  # fits; after the last, the splits are frozen and the forest is an averager
_FIRST_ROUNDS = 10  # of boosting, so that the first fit catches up with the last model


def _build(_params: Params, _inputs: Inputs, outputs: int, _rng: np.random.Generator) -> Model:
    layout = np.zeros(outputs, np.uint32)
    return Model(_outputs.address(), 0, NO_FLOATS, NO_FLOATS, layout, NO_FLOATS, NO_INDICES, 1, 0, 1.0, linear=False)


@kernel
def _outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    ends, roots, tree = model.layout, model.layout[len(outputs) :], 0
    nodes = roots[ends[len(outputs) - 1] :]
    for output in range(len(outputs)):
        total = f32(0)
        while tree < ends[output]:
            node = np.uint64(roots[tree])
            while nodes[node + node + np.uint64(1)]:
                goes_left = inputs[nodes[node + node]] <= model.constants[node]
                node = node + np.uint64(1) if goes_left else np.uint64(nodes[node + node + np.uint64(1)])
            total += model.weights[node]
            tree += 1
        outputs[output] = total


def _is_sound(model: Model, _blank: Model, inputs: int, outputs: int) -> bool:
    """Each child comes after its parent, so every descent ends."""
    layout, count = model.layout.astype(np.int64), len(model.weights)
    ends = layout[:outputs]
    roots, nodes = layout[outputs : outputs + ends[-1]], layout[outputs + ends[-1] :]
    if len(ends) < outputs or len(roots) < ends[-1] or len(nodes) != 2 * count or len(model.constants) != count:
        return False
    features, right = nodes.reshape(-1, 2).T
    children_follow = (right == 0) | ((right > np.arange(count)) & (right < count))
    return bool((np.diff(ends) >= 0).all() and (roots < count).all() and (children_follow & (features < inputs)).all())


def exported(model: Model, forests: list[list[Any]], values: Floats) -> Model:
    """Each output is the sum of its fitted `tree_`s, whose nodes have these values, end to end."""
    trees = [tree for forest in forests for tree in forest]
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])[:-1]
    nodes = [
        np.column_stack(
            [tree.feature.clip(0), np.where(tree.children_right < 0, 0, tree.children_right + root)]
        ).ravel()
        for tree, root in zip(trees, roots, strict=True)
    ]
    exact = np.concatenate([tree.threshold for tree in trees])
    thresholds = exact.astype(f32)
    return model._replace(
        weights=values.astype(f32),
        constants=np.where(thresholds > exact, np.nextafter(thresholds, f32(-np.inf)), thresholds),
        layout=np.concatenate([np.cumsum(list(map(len, forests))), roots, *nodes]).astype(np.uint32),
    )


def _grow(sample: Sample, rows: Ints, targets: Doubles, most_rows: int = _MOST_ROWS, **options: Any) -> Any:
    """An output without rows gets one leaf."""

    sample.pause()
    rows = sample.rng.choice(rows, most_rows, replace=False) if len(rows) > most_rows else rows
    rows = rows if len(rows) else np.zeros(1, int)
    estimator = ExtraTreeRegressor(max_features=None, random_state=int(sample.rng.integers(2**31)), **options)
    with config_context(skip_parameter_validation=True):
        return estimator.fit(sample.inputs[rows], targets[rows], check_input=False).tree_


class Forest:
    """Extremely randomised trees (Ernst, Geurts and Wehenkel 2005). A leaf's value is the mean of all its rows."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._rows, self._fits = sample, sample.rows_by_output(), 0
        self._counts = np.zeros(0, np.int64)

    def fit(self, targets: Doubles) -> None:
        if self._fits in _REGROWN_AT:
            self._regrow(targets)
        sums = np.bincount(self._leaves.ravel(), np.tile(targets, len(self._leaves)), len(self._counts))
        means = np.where(self._counts > 0, sums / np.maximum(self._counts, 1), targets.min())
        self._values, self._fits = (means / len(self._leaves)).astype(f32), self._fits + 1

    def predict(self) -> FloatTable:
        values = np.zeros(len(self._places), f32)
        blend(self._values, self._places, np.zeros((0, 0), f32), values)
        return values.reshape(-1, self._sample.outputs)

    def model(self) -> Model:
        return exported(self._sample.model, self._forests, self._values)

    def _regrow(self, targets: Doubles) -> None:
        sample, size, first = self._sample, self._sample.params["n_estimators"], 0
        # scikit-learn leaves equal targets together, and they may differ before the splits are chosen again.
        jittered = targets + 1e-3 * (1 + targets.std()) * sample.rng.standard_normal(len(targets))
        grow = partial(_grow, sample, targets=jittered, min_samples_leaf=sample.params["min_samples_leaf"])
        forests = [[grow(rows) for _ in range(size)] for rows in self._rows]
        leaves: Indices = np.zeros((size, len(targets)), np.uint32)
        places = np.zeros((len(sample.queries), sample.outputs, size), np.uint32)
        for output, (forest, rows) in enumerate(zip(forests, self._rows, strict=True)):
            own = sample.inputs[rows]
            for number, tree in enumerate(forest):
                leaves[number, rows] = first + tree.apply(own)
                for part in chunks(len(places), 0, sample.pause):
                    places[part, output, number] = first + tree.apply(sample.queries[part])
                first += tree.node_count
        self._forests, self._leaves, self._places = forests, leaves, places.reshape(-1, size)
        self._counts = np.bincount(leaves.ravel(), minlength=first)


class Boosting:
    """Each fit adds one small tree for each output, on what the sum so far leaves (Tosatto et al. 2017)."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._rows = sample, sample.rows_by_output()
        self._inputs = [sample.inputs[rows] for rows in self._rows]
        self._fitted, self._predicted = (
            np.zeros(len(sample.inputs)),
            np.zeros((len(sample.queries), sample.outputs), f32),
        )
        self._rounds: list[list[tuple[Any, Doubles]]] = []

    def fit(self, targets: Doubles) -> None:
        for _ in range(1 if self._rounds else _FIRST_ROUNDS):
            residuals = targets - self._fitted
            self._rounds.append([self._add_tree(output, residuals, targets.min()) for output in range(len(self._rows))])

    def predict(self) -> FloatTable:
        return self._predicted.copy()

    def model(self) -> Model:
        by_output = list(zip(*self._rounds, strict=True))
        values = np.concatenate([values for added in by_output for _, values in added]).astype(f32)
        return exported(self._sample.model, [[tree for tree, _ in added] for added in by_output], values)

    def _add_tree(self, output: int, residuals: Doubles, lowest: float) -> tuple[Any, Doubles]:
        sample, rows, params = self._sample, self._rows[output], self._sample.params
        options = {name: params[name] for name in ("max_depth", "min_samples_leaf")}
        tree = _grow(sample, rows, residuals, _MOST_ROWS // 5, **options)
        leaves = tree.apply(self._inputs[output])
        counts, sums = (np.bincount(leaves, weights, tree.node_count) for weights in (None, residuals[rows]))
        values = (
            params["shrinkage"] * sums / np.maximum(counts, 1) if len(rows) else lowest - self._predicted[:1, output]
        )
        self._fitted[rows] += values[leaves]
        self._predicted[:, output] += values[tree.apply(sample.queries)]
        return tree, values.astype(float)


_approximator = partial(
    Approximator,
    boxed=True,
    build=_build,
    weight_count=lambda *_: 0,
    kernels=(_outputs,),
    grows=True,
    is_sound=_is_sound,
    libraries=("sklearn.tree",),
)
TREES = _approximator(
    "trees",
    "A forest of extremely randomised trees",
    1,
    frozenset({"fitted", "averager"}),
    (
        Parameter("n_estimators", 10, "Trees for each action", 1, 1000, (5, 10, 20)),
        Parameter("min_samples_leaf", 3, "The fewest rows in a leaf", 1, 1e6, Span(1, 30, log=True)),
    ),
    regression=Forest,
    fitting_kernels=(blend,),
    row_numbers=lambda params, inputs, outputs: inputs + 2 * params["n_estimators"] * (outputs + 1),
)
BOOSTED = _approximator(
    "boosted",
    "A sum of small trees, each fitted to what the others leave",
    1,
    frozenset({"fitted"}),
    (
        Parameter("max_depth", 7, "Of each tree", 1, 64, Span(3, 12)),
        Parameter("min_samples_leaf", 5, "The fewest rows in a leaf", 1, 1e6, Span(2, 50, log=True)),
        Parameter("shrinkage", 0.5, "Share of each tree that is added", 0, 1, Span(0.1, 1, log=True)),
    ),
    regression=Boosting,
    row_numbers=lambda _params, inputs, outputs: inputs + 2 * outputs,
)
