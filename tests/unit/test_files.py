import json
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import advisor
from advisor import Design, InputError
from advisor.designs.recipe import read_recipe
from advisor.evaluation.scoring import Score
from tests.support import play

CLEAN = "learner: sarsa\napproximator: tiles\nparams:\n  alpha: 0.001\n  tilings: 10\nenv: MountainCar\nsteps: 2000\n"


def read(content):
    Path("design.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_recipe(Path("design.yaml"))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("0.001", "1e-3").replace("2000", "2e3"),
        CLEAN.replace("2000", "2_000").replace("10", "010"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("sarsa", "SARSA").replace("0.001", "'0.001'"),
        f"---\n# mine\n{CLEAN}seed:\n",
    ],
)
def test_a_design_typed_by_hand_reads_as_meant(content):
    assert read(content) == read(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "step: 5\n", "Unknown key 'step'. Did you mean steps"),
        (CLEAN + "steps: 5\n", "duplicate key"),
        (CLEAN.replace("alpha", "alhpa"), "'alhpa'. Did you mean alpha"),
        (CLEAN.replace("0.001", "0,001"), "alpha must be a number"),
        (CLEAN.replace("2000", "-5"), "steps=-5 is out of range"),
        (CLEAN + "format: 99\n", "format 99"),
        (CLEAN + "scales: {low: 3}\n", "scales are damaged"),
        (CLEAN + "seed: !!python/object/apply:os.getcwd []\n", "not valid YAML"),
        ("", "learner and an approximator"),
    ],
)
def test_a_faulty_design_is_named(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.fixture(scope="module")
def policy():
    params = {"history": 2, "action_repeat": 3, "epsilon": 0.0, "lambda": 0.9}
    return advisor.train(Design("sarsa", "tiles", params), "MountainCar", steps=1_000_000)


def test_predict_earns_what_scoring_does(policy):
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("MountainCar-v0", disable_env_checker=True))
    env.unwrapped.reset = lambda **_: type(env.unwrapped).reset(env.unwrapped, options={"low": -0.5, "high": -0.5})
    assert advisor.evaluate(policy, env, episodes=2).mean_return == play(policy, env, 1) > -200


def test_predict_keeps_no_reference_to_its_generator(policy):
    policy.predict([-0.5, 0.0])
    generator = policy._predictor._usual.rng
    before = sys.getrefcount(generator)
    policy.predict(np.zeros((50, 2)))
    assert sys.getrefcount(generator) == before


def test_a_batch_is_its_rows(policy):
    rows = np.random.default_rng(0).uniform(-0.07, 0.07, (2, 5, 2))
    _, states = policy.predict(rows[0])
    actions, _ = policy.predict(rows[1], states, episode_start=np.arange(5) < 2)
    assert actions.tolist() == [policy.predict(rows[1, i], None if i < 2 else states[i])[0] for i in range(5)]


@pytest.mark.parametrize(("observation", "message"), [([0.0], "shape"), ([0.0, np.nan], r"observation\[1\] is NaN")])
def test_predict_refuses_a_bad_observation(policy, observation, message):
    with pytest.raises(InputError, match=message):
        policy.predict(observation)


def test_a_policy_is_refused_on_other_spaces(policy):
    with pytest.raises(InputError, match="trained on observations"):
        advisor.evaluate(policy, "CartPole")


def test_damaged_and_newer_policies_are_refused_by_name(policy):
    policy.save("policy.npz")
    whole = Path("policy.npz").read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:2000] + bytes(50) + whole[2050:]):
        Path("damaged.npz").write_bytes(damaged)
        with pytest.raises(InputError, match=r"damaged\.npz"):
            advisor.load("damaged.npz")
    arrays = dict(np.load("policy.npz", allow_pickle=False))
    header = json.loads(arrays["header"].tobytes()) | {"format": 99}
    np.savez("newer.npz", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(InputError, match="format 99"):
        advisor.load("newer.npz")


def test_the_interval_is_students():
    assert Score([1.0, 2.0, 3.0]).ci95 == pytest.approx((2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), abs=1e-4)
    assert Score([1.0]).ci95 is None
