"""One policy that is trained by several processes."""

import gc
import os
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest

import advisor
from advisor import InputError
from advisor.api.one_design import train_request
from advisor.execution.workers import Workers
from advisor.tuning import stages
from advisor.tuning.request import Request
from tests.processes import finish, is_alive, start, until
from tests.support import play, quick
from tests.user_envs import _Homing

RUNNING = {"scaling": "running", "reward_scaling": "running"}


@pytest.fixture(scope="module")
def workers():
    with Workers(2) as pool:
        yield pool


def train(pool, design, **options):
    return train_request(pool, Request(design=design, env=_Homing, **options), with_curve=False)


@pytest.mark.parametrize("learner", ["ppo", "pqn", "dqn", "sac", "policy-search"])
def test_two_workers_learn_and_the_seed_decides_the_policy(workers, learner):
    design, steps = quick(learner).with_params(RUNNING), 6000 if learner in ("dqn", "sac") else 16_000
    first, again, alone = (train(workers, design, steps=steps, workers=count) for count in (2, 2, 1))
    assert first.trial.steps == steps and play(first.policy, _Homing(), 20) > 14
    np.testing.assert_array_equal(first.policy.actor.model.weights, again.policy.actor.model.weights)
    assert not np.array_equal(first.policy.actor.model.weights, alone.policy.actor.model.weights)


def test_a_trial_gains_and_loses_workers_as_it_runs_and_is_rebuilt_from_its_file(workers):
    Path("design.yaml").write_text("{learner: dqn, approximator: mlp, steps: 3001, workers: [[501, 2], [2000, 1]]}")
    policy = train(workers, "design.yaml").policy
    assert policy.recipe.most_workers == 2 and policy.recipe.workers_at(2500) == 1
    policy.recipe.save(Path("saved.yaml"))
    np.testing.assert_array_equal(train(workers, "saved.yaml").policy.actor.model.weights, policy.actor.model.weights)


def test_a_team_whose_numbers_blow_up_ends_as_diverged(workers):
    design = quick("dqn").with_params({"learning_rate": 1000.0, "net_arch": [16] * 12})
    assert train(workers, design, steps=100_000, workers=2).stability == "diverged"


def test_a_learner_that_cannot_share_its_work_says_which_can(workers):
    with pytest.raises(InputError, match=r"sarsa cannot share .* These can: .*ppo"):
        train(workers, advisor.Design("sarsa", "tiles"), steps=100, workers=2)


def test_a_dead_worker_ends_the_run_and_nothing_is_left():
    with tempfile.TemporaryDirectory() as scratch:
        design = "--learner", "ppo", "--approximator", "mlp", "--steps", 10**9, "--workers", 2
        process = start("train", "--env", "CartPole", *design, env=os.environ | {"TMPDIR": scratch})
        until(lambda: list(Path(scratch).glob("*/*/*.trial")))
        children = psutil.Process(process.pid).children(recursive=True)
        next(child for child in children if any("popen_loky" in word for word in child.cmdline())).kill()
        assert "SIGKILL" in finish(process, 2)
        until(lambda: not any(map(is_alive, children)), 30)
        assert not list(Path(scratch).glob("rl-advisor-*"))


def test_a_search_gives_its_winner_both_cores_and_its_design_rebuilds_it(monkeypatch):
    monkeypatch.setattr(stages, "time_to_learn", lambda _, trial: trial.spent)  # still climbing, on any machine
    slow = {"n_steps": 512, "learning_rate": 2e-5}
    result = advisor.autotune(_Homing, budget=6, workers=2, learner="ppo", approximator="mlp", params=slow, track=False)
    assert max(trial.most_cores for trial in result.search_state.trials.values()) == 2
    result.save("out")
    np.testing.assert_array_equal(
        advisor.train("out/design.yaml", _Homing).actor.model.weights, result.policy.actor.model.weights
    )


def test_a_team_outlives_a_collection_of_garbage(monkeypatch):
    class Collecting(_Homing):
        def reset(self, **options):
            gc.collect(1)
            if self.np_random.random() < 0.01:
                gc.collect()
            return super().reset(**options)

    monkeypatch.setattr(stages, "time_to_learn", lambda _, trial: trial.spent)
    result = advisor.autotune(Collecting, budget=6, workers=2, learner="ppo", approximator="mlp", track=False)
    assert max(trial.most_cores for trial in result.search_state.trials.values()) == 2
    assert not [note for note in result.notes if "crashed" in note]
