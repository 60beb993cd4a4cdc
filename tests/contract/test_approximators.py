import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from advisor.approximators import APPROXIMATORS
from advisor.approximators.fourier import frequencies
from advisor.approximators.fuzzy_automaton import evolve
from advisor.designs.design import of_kind
from advisor.preprocessing.adapter import Inputs

OUTPUTS = 3


def build(name, dimension=3, **params):
    approximator, rng = APPROXIMATORS[name], np.random.default_rng(0)
    inputs = Inputs(np.full(dimension, 4 * (name == "table")), np.zeros(dimension, bool), 1.0)
    model = approximator.build({p.name: p.default for p in approximator.parameters} | params, inputs, OUTPUTS, rng)
    model.weights[:] = rng.normal(size=len(model.weights)) * 0.3
    return model


def outputs(model, x):
    values = np.zeros(OUTPUTS, np.float32)
    model.outputs.kernel(model, np.array(x, np.float32), values)
    return values


def gradient(model, x, mix):
    outputs(model, x)
    blocks, values = np.zeros(model.most_blocks, np.uint32), np.zeros((model.most_blocks, model.block), np.float32)
    count = model.gradient.kernel(model, np.array(mix, np.float32), blocks, values.ravel())
    dense = np.zeros(len(model.weights)).reshape(-1, model.block)
    np.add.at(dense, blocks[:count], values[:count])
    return dense.ravel()


@pytest.mark.parametrize("dimension", [1, 3, 9])
@pytest.mark.parametrize("name", of_kind("differentiable"))
def test_gradient_matches_finite_differences(name, dimension):
    model, rng = build(name, dimension, activation_fn="tanh", adaptation=0.5), np.random.default_rng(1)
    x, mix, weights = rng.uniform(-0.99, 0.99, dimension), [0.5, 0, -2], model.weights.copy()
    exact = gradient(model, x, mix)
    for _ in range(5):
        direction, ends = rng.normal(size=len(weights)), []
        for sign in (1, -1):
            model.weights[:] = weights + sign * 1e-3 * direction
            ends.append(outputs(model, x) @ mix)
        assert (ends[0] - ends[1]) / 2e-3 == pytest.approx(exact @ direction, abs=0.02 * np.linalg.norm(exact))


points = st.lists(st.floats(-1, 1, width=32), min_size=2, max_size=2)


@given(points)
def test_fourier_is_its_formula(x):
    waves = frequencies(2, 5)
    assert {tuple(wave) for wave in waves} == {(i, j) for i in range(6) for j in range(6)}
    expected = np.cos(np.pi * waves @ (np.array(x) + 1) / 2) / np.sqrt(np.maximum(np.linalg.norm(waves, axis=1), 1))
    np.testing.assert_allclose(gradient(build("fourier", 2, order=5), x, [1, 0, 0])[:36], expected, atol=2e-5)


@given(points)
def test_rbf_is_its_formula(x):
    centres = np.array([(i, j) for i in np.linspace(-1, 1, 5) for j in np.linspace(-1, 1, 5)])
    bumps = np.exp(-((centres - x) ** 2).sum(axis=1) / (2 * (0.7 * 0.5) ** 2))
    found = gradient(build("rbf", 2, resolution=5, width=0.7), x, [1, 0, 0])[:25]
    np.testing.assert_allclose(found, bumps / np.linalg.norm(bumps), atol=2e-5)


def test_tiles_are_shared_exactly_where_offset_grids_agree():
    model, rng = build("tiles", 2, tilings=8, resolution=5), np.random.default_rng(0)
    offsets = np.outer(np.arange(8), [1, 3]) % 8 / 8
    for _ in range(300):
        x = rng.uniform(-1, 1, 2)
        y = np.clip(x + rng.normal(0, 0.2, 2), -1, 1)
        cells = [np.floor((point + 1) / 2 * 5 + offsets) for point in (x, y)]
        assert gradient(model, x, [0, 1, 0]) @ gradient(model, y, [0, 1, 0]) == (cells[0] == cells[1]).all(axis=1).sum()


def test_a_table_gives_each_state_its_own_weight():
    model, centres = build("table", 2), [-0.75, -0.25, 0.25, 0.75]
    rows = np.array([gradient(model, [i, j], mix) for i in centres for j in centres for mix in np.eye(3)])
    np.testing.assert_array_equal(rows @ rows.T, np.eye(48))


@given(points)
def test_soft_memberships_are_chances(x):
    memberships = gradient(build("soft-aggregation", 2), x, [1, 0, 0])
    assert memberships.min() >= 0 and memberships.sum() == pytest.approx(1, abs=1e-5)


@given(points)
def test_adaptive_bumps_that_cannot_move_are_soft_aggregation(x):
    fixed, moving = (
        build(name, 2, resolution=5, width=0.5, adaptation=0.0) for name in ("soft-aggregation", "adaptive-rbf")
    )
    moving.weights[: len(fixed.weights)] = fixed.weights
    np.testing.assert_allclose(outputs(moving, x), outputs(fixed, x), atol=1e-5)


def test_adaptive_bumps_fit_a_narrow_peak_better_than_fixed_ones():
    errors, xs = [], np.random.default_rng(0).uniform(-1, 1, 6000)
    for adaptation in (0.0, 1.0):
        model, squares = build("adaptive-rbf", 1, resolution=6, adaptation=adaptation), []
        model.weights[:] = 0
        for x in xs:
            error = np.exp(-(((x - 0.4) / 0.15) ** 2)) - outputs(model, [x])[0]
            model.weights[:] += 0.2 * error * gradient(model, [x], [1, 0, 0])
            squares.append(error**2)
        errors.append(np.mean(squares[-1000:]))
    assert errors[1] < errors[0] / 3


@pytest.mark.parametrize("dimension", [1, 2, 4, 5, 9])
def test_the_automatons_memberships_interpolate_exactly(dimension):
    model, rng = build("fuzzy-automaton", dimension, resolution=3), np.random.default_rng(0)
    cells = np.array(np.unravel_index(np.arange(3**dimension), [3] * dimension, order="F")).T - 1
    for x in rng.uniform(-1, 1, (20, dimension)):
        memberships = gradient(model, x, [1, 0, 0])[: OUTPUTS * len(cells) : OUTPUTS]
        assert memberships.min() >= 0 and memberships.sum() == pytest.approx(1, abs=1e-5)
        assert np.count_nonzero(memberships) == (2**dimension if dimension <= 4 else dimension + 1)
        np.testing.assert_allclose(memberships @ cells, x, atol=1e-5)


def test_the_automaton_evolves_by_its_definition():
    model, rng = build("fuzzy-automaton", 2, resolution=9), np.random.default_rng(0)
    memory, evidence, _ = model.weights.reshape(3, 9, 9, OUTPUTS)
    evidence[:] = rng.exponential(size=evidence.shape) * (rng.random(evidence.shape) < 0.06)
    memory[evidence == 0] = 0

    def around(plane):
        padded = np.pad(plane, [(1, 1), (1, 1), (0, 0)])
        return padded[2:, 1:-1] + padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[1:-1, :-2]

    confidence = evidence / (evidence + 0.1)
    values, trust = memory.copy(), confidence
    for _ in range(3):
        mixed = confidence * memory + (1 - confidence) * around(trust * values) / np.maximum(around(trust), 1e-30)
        values, trust = np.where(around(trust) > 0, mixed, values), np.maximum(confidence, 0.5 * around(trust) / 4)
    evolve(model)
    found = [[outputs(model, [x, y]) for x in np.linspace(-1, 1, 9)] for y in np.linspace(-1, 1, 9)]
    np.testing.assert_allclose(found, values, atol=1e-5)
    assert np.count_nonzero(values) > 5 * np.count_nonzero(memory)
