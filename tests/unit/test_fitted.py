"""The exported arrays against scikit-learn, and what an averager promises."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor, NearestNeighbors

from advisor.approximators import APPROXIMATORS
from advisor.approximators.fitting import Sample, outputs_at
from advisor.approximators.trees import exported
from advisor.designs.design import of_kind
from advisor.preprocessing.adapter import Inputs


def sample(name, dimension=3, rows=600, outputs=2, **params):
    approximator, rng = APPROXIMATORS[name], np.random.default_rng(0)
    params = {item.name: item.default for item in approximator.parameters} | params
    model = approximator.build(params, Inputs(np.zeros(dimension, int), np.zeros(dimension, bool), 1.0), outputs, rng)
    inputs, queries = (rng.uniform(-1, 1, (count, dimension)).astype("f") for count in (rows, 100))
    return Sample(params, model, outputs, inputs, rng.integers(2, size=rows), queries, rng, str)


def wavy(data):
    return np.sin(3 * data.inputs[:, 0]) + data.inputs[:, -1] ** 2 + data.choices


def fitted(name, data, *targets):
    regression = APPROXIMATORS[name].regression(data)
    for each in targets:
        regression.fit(each)
    return regression


def acted(model, data):
    return outputs_at(model, data.queries, data.outputs, str)


@pytest.mark.parametrize(("dimension", "neighbours"), [(1, 1), (4, 5), (8, 40)])
def test_knn_is_scikit_learns(dimension, neighbours):
    data = sample("knn", dimension, neighbours=neighbours)
    found = acted(fitted("knn", data, wavy(data)).model(), data)
    for output, rows in enumerate(data.rows_by_output()):
        expected = KNeighborsRegressor(neighbours).fit(data.inputs[rows], wavy(data)[rows]).predict(data.queries)
        np.testing.assert_allclose(found[:, output], expected, atol=1e-5)


def test_locally_weighted_is_a_weighted_ridge_regression():
    data = sample("locally-weighted")
    found, rows = acted(fitted("locally-weighted", data, wavy(data)).model(), data)[:, 1], data.rows_by_output()[1]
    distances, nearest = NearestNeighbors(n_neighbors=16).fit(data.inputs[rows]).kneighbors(data.queries)
    for value, query, apart, near in zip(found, data.queries, distances, rows[nearest], strict=True):
        ridge = Ridge(0.3).fit(
            (data.inputs[near] - query) / apart[-1], wavy(data)[near], np.exp(-2 * (apart / apart[-1]) ** 2)
        )
        assert value == pytest.approx(ridge.intercept_, abs=1e-4)


def test_exported_trees_are_scikit_learns_even_at_a_threshold():
    data = sample("trees")
    forest = ExtraTreesRegressor(7, random_state=0).fit(data.inputs, wavy(data))
    boosting = GradientBoostingRegressor(n_estimators=20, init="zero", learning_rate=0.3).fit(data.inputs, wavy(data))
    forests = [[each.tree_ for each in estimators] for estimators in (forest.estimators_, boosting.estimators_[:, 0])]
    values = [share * tree.value.ravel() for trees, share in zip(forests, (1 / 7, 0.3), strict=True) for tree in trees]
    data.queries[:7] = np.array([[tree.threshold[0]] * 3 for tree in forests[0]])
    expected = np.column_stack([forest.predict(data.queries), boosting.predict(data.queries)])
    np.testing.assert_allclose(acted(exported(data.model, forests, np.concatenate(values)), data), expected, atol=1e-5)


@pytest.mark.parametrize("name", of_kind("fitted"))
def test_it_fits_and_its_arrays_predict_what_the_fit_did(name):
    data = sample(name, 2, rows=3000, outputs=3)
    regression = fitted(name, data, *[wavy(data)] * 20)
    np.testing.assert_allclose(acted(regression.model(), data), regression.predict(), atol=1e-4)
    truth = np.sin(3 * data.queries[:, 0]) + data.queries[:, 1] ** 2
    assert np.abs(regression.predict()[:, :2] - truth[:, None] - [0, 1]).mean() < 0.06
    assert (regression.predict()[:, 2] <= 0).all()  # an output without rows


@pytest.mark.parametrize("name", of_kind("averager"))
@given(st.integers(0, 2**31), st.floats(1e-3, 1e3))
def test_an_averager_never_expands_a_difference(name, seed, size):
    data, rng = sample(name, rows=80), np.random.default_rng(seed)
    first, second = rng.normal(size=(2, 80)) * size
    regression = fitted(name, data, first)
    before = regression.predict()
    regression.fit(second)
    assert np.abs(regression.predict() - before).max() <= np.abs(second - first).max() * (1 + 1e-4)
