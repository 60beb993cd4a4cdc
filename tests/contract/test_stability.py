import numpy as np
import pytest

import advisor
from advisor import Design
from advisor.evaluation.goals import Point
from advisor.training.stability import stability
from tests.support import command, command_json, opened

TIME = np.arange(1, 25)


@pytest.mark.parametrize(
    ("returns", "error", "norms", "expected"),
    [
        (np.minimum(TIME, 8), 0, TIME, "converged"),
        (0 * TIME, 0, 200 * TIME, "converged"),
        (np.minimum(TIME, 8) + (-1) ** TIME, 0.7, TIME, "converged"),
        (np.minimum(TIME, 8) + (-1) ** TIME, 0.05, TIME, "oscillating"),
        (np.where(TIME < 20, 8, 0), 0, TIME, "oscillating"),
        (TIME + (-1) ** TIME, 0, TIME, "improving"),
        (TIME > 21, 0, 2.0**TIME, "improving"),
        (0 * TIME, 0, 1.3**TIME, "diverged"),
        (TIME[:2], 0, TIME[:2], "improving"),
    ],
)
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_rule(returns, error, norms, expected, unit):
    curve = [Point(t, unit * (r - 50.0), unit * error, norm) for t, r, norm in zip(TIME, returns, norms, strict=False)]
    assert stability(curve, blew_up=False) == expected


@pytest.mark.parametrize(
    ("task", "design", "options", "expected"),
    [
        ("Baird", ("q-learning", "linear"), {}, "diverged"),
        ("Baird", ("q-learning", "linear"), {"off_policy": False}, "converged"),
        ("Baird", ("q-learning", "table"), {}, "converged"),
        ("Baird", ("q-learning", "soft-aggregation"), {}, "converged"),
        *[
            ("Baird", (learner, "linear"), {}, "converged")
            for learner in ("sarsa", "residual", "qrc", "monte-carlo", "off-policy-monte-carlo", "vaps", "reinforce")
        ],
        ("Spiral", ("sarsa", "spiral"), {}, "diverged"),
        *[("Spiral", (learner, "spiral"), {}, "converged") for learner in ("residual", "monte-carlo", "vaps")],
        ("FlippingPolicy", ("lspi", "linear"), {}, "oscillating"),
        ("FlippingPolicy", ("lspi", "table"), {}, "converged"),
        ("Chattering", ("sarsa", "table"), {}, "oscillating"),
        ("Chattering", ("sarsa", "table"), {"aliased": False}, "converged"),
        *[("Chattering", (learner, "table"), {}, "converged") for learner in ("monte-carlo", "reinforce", "vaps")],
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_counterexamples(task, design, options, expected, seed):
    result = advisor.run_trial(Design(*design), f"advisor/{task}", env_kwargs=options, seed=seed)
    assert result.stability == expected
    assert (result.curve["weight_norm"].max() < 100) == (expected != "diverged")


def test_growth_is_divergence_before_the_numbers_blow_up():
    result = advisor.run_trial(Design("q-learning", "linear"), "advisor/Baird", steps=12_000)
    assert result.stability == "diverged" and result.policy


def test_bairds_star_is_the_books():
    """Expected updates over its table, from its weights."""
    example = opened("advisor/Baird")[1].counterexample
    features, weights = example.observations, example.weights[1].copy()
    assert np.sqrt(np.mean((features @ weights) ** 2)) == pytest.approx(5.318432)
    for _ in range(1000):
        weights += 0.01 * (0.99 * features[6] @ weights - features @ weights) @ features / 7
    np.testing.assert_allclose(weights[5:], [114.434, 6.850, 335.001], atol=1e-3)


def test_the_spiral_grows_a_thousandfold_in_the_published_number_of_expected_updates():
    example = opened("advisor/Spiral")[1].counterexample
    model = advisor.train(Design("sarsa", "spiral", {"alpha": 0}), "advisor/Spiral", steps=1).actor.model
    moves, values, slopes, updates = (np.eye(3) + np.roll(np.eye(3), -1, axis=1)) / 2, np.zeros(3, "f"), np.zeros(3), -1
    while np.linalg.norm(values) < 1000 * np.sqrt(6):
        for state, features in enumerate(example.observations):
            model.outputs.kernel(model, features.astype("f"), values[state : state + 1])
            slopes[state] = model.features[0] * np.exp(0.1 * model.weights[0])
        model.weights[0] += 0.01 * (0.9 * moves @ values - values) @ slopes / 3
        updates += 1
    assert updates == pytest.approx(1679, abs=2)


def test_the_command_reports_divergence_as_a_result():
    result = command_json("train", "--env", "advisor/Baird-v0")
    assert (result["stability"], result["diverged"], result["policy"]) == ("diverged", True, None)
    assert result["curve"][-1]["value_error"] > 1000 * result["curve"][0]["value_error"] > 0
    done = command("train", "--env", "advisor/Chattering-v0")
    assert done.returncode == 0 and "oscillating" in done.stdout and "weight norm" in done.stdout


def test_measuring_the_curve_does_not_change_the_policy():
    design = Design("sarsa", "tiles")
    plain, measured = advisor.train(design, "Acrobot", steps=20_001), advisor.run_trial(design, "Acrobot", steps=20_001)
    np.testing.assert_array_equal(plain.actor.model.weights, measured.policy.actor.model.weights)
    assert measured.curve["steps"].iloc[-1] == 20_001
