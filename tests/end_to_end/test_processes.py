"""Where an environment lives, and what happens to the processes that run it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest

import advisor
from advisor.envs.probing import HostProbe
from advisor.envs.spec import find
from advisor.execution.workers import Workers
from tests.more_user_envs import ClientFreesItsWorld
from tests.support import USER_ENVS, command_json, refusal
from tests.user_envs import Unpicklable, _Homing

pytestmark = pytest.mark.usefixtures("ready_store")
HEADER = """
import ctypes, os, time
from pathlib import Path
from user_envs import _Homing

class Env(_Homing):
    total = 0
    def __init__(self):
        super().__init__()
        os.write(1, b"noise from C\\n")
        Path(f"opened-{os.getpid()}-{id(self)}").touch()
    def close(self):
        Path(f"closed-{os.getpid()}-{id(self)}").touch()
    def step(self, action):
        Env.total += 1
        self.trouble()
        return super().step(action)
    def trouble(self):
"""


def write_env(trouble="pass", folder="project"):
    Path(folder).mkdir(exist_ok=True)
    shutil.copy(USER_ENVS, folder)
    Path(folder, "mine.py").write_text(HEADER + textwrap.indent(trouble, " " * 8) + "\n")
    return f"{folder}/mine.py:Env"


def marks(kind):
    return {path.name.removeprefix(kind) for path in Path().glob(f"{kind}-*")}


def assert_no_worker_is_left():
    assert not [mark for mark in marks("opened") if psutil.pid_exists(int(mark.split("-")[1]))]


def test_a_file_that_imports_its_neighbours_and_prints():
    result = command_json("recommend", "--env", write_env("print('step')"), "--steps", 100_000, "--workers", 2)
    assert result["best"]["mean_return"] > 14
    assert len({mark.split("-")[1] for mark in marks("opened")}) == 2
    assert marks("opened") == marks("closed")


@pytest.mark.parametrize("name", ["mine:Env", "mine:make", "mine:Mine-v0", "mine:mine", "mine.py:Mine-v0"])
def test_the_ways_to_name_an_environment(name):
    write_env(folder=".")
    with Path("mine.py").open("a") as file:
        file.write(
            "def make(): return Env()\nimport gymnasium\ngymnasium.register('Mine-v0', Env, max_episode_steps=9)\n"
        )
    assert command_json("probe", "--env", name)["profile"]["episode_length"] == (
        20 if name in ("mine:Env", "mine:make") else 9
    )


def test_a_file_in_a_package_may_import_relatively():
    name = write_env()
    Path("project/__init__.py").touch()
    Path("project/mine.py").write_text(Path("project/mine.py").read_text().replace("from user_envs", "from .user_envs"))
    assert command_json("probe", "--env", name)["profile"]["entropy"] == 0


@pytest.mark.parametrize("way", ["script", "notebook"])
def test_a_class_defined_in_main_runs_on_several_workers(way):
    code = USER_ENVS.read_text() + (
        "\nimport advisor\nprint('once')\n"
        "result = advisor.autotune(DiscreteStart, steps=100_000, workers=2, track=False)\n"
        "print(result.mean_return > 14, [note for note in result.notes if 'worker' in note])\n"
    )
    Path("script.py").write_text(code)
    arguments = ["script.py"] if way == "script" else ["-c", code]
    assert subprocess.check_output([sys.executable, *arguments], text=True) == "once\nTrue []\n"


def test_an_instance_keeps_its_wrappers():
    env = gym.wrappers.TimeLimit(gym.wrappers.TransformReward(_Homing(), lambda reward: 100 * reward), 10)
    result = advisor.autotune(env, steps=100_000, workers=2, track=False)
    assert 700 < result.mean_return < 1000
    assert not [note for note in result.notes if "worker" in note]


def test_an_instance_that_cannot_be_sent_falls_back_to_one_worker_and_says_so():
    result = advisor.autotune(Unpicklable(), steps=100_000, workers=2, track=False)
    assert result.mean_return > 14
    assert "one worker" in result.notes[0]


def test_a_late_fault_stops_the_run_and_keeps_its_trials():
    from mlflow import MlflowClient

    env = write_env("if Env.total > 80_000: raise RuntimeError('valve stuck')")
    message = refusal("recommend", "--env", env, "--steps", 400_000, "--workers", 2, "--out", "out")
    assert all(word in message for word in ("RuntimeError: valve stuck", "mine.py", "in episode", "step"))
    trials = [json.loads(line) for line in Path("out/trials.jsonl").read_text().splitlines()]
    assert trials and not any(trial["diverged"] for trial in trials)
    assert advisor.evaluate("out/policy.npz", _Homing).mean_return > 9
    client = MlflowClient("sqlite:///" + str(Path("mlflow.db").resolve()))
    runs = client.search_runs([client.get_experiment_by_name("rl-advisor").experiment_id])
    statuses = sorted(run.info.status for run in runs if run.info.status != "KILLED")  # those can be resumed
    assert statuses == ["FAILED"] + ["FINISHED"] * len(trials)
    assert marks("opened") == marks("closed")
    assert_no_worker_is_left()


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ("time.sleep(1000)", ["did not answer for 2 s", "mine.py"]),
        ("ctypes.PyDLL(None).sleep(1000)", ["did not answer for 2 s", "mine.py"]),  # holds the GIL
        ("os.abort()", ["crashed", "SIGABRT", "mine.py"]),
        ("os._exit(3)", ["crashed", "3"]),
        ("raise SystemExit('licence')", ["SystemExit", "licence"]),
    ],
)
def test_a_hang_or_a_crash_ends_in_a_message(trouble, words):
    env = write_env(f"if Env.total > 30_000: {trouble}")
    message = refusal(
        "recommend", "--env", env, "--steps", 400_000, "--workers", 2, "--step-timeout", 2, "--learner", "sarsa"
    )
    assert all(word in message for word in words), message
    assert_no_worker_is_left()


def test_a_hang_in_the_users_own_process_is_an_error():
    class Stuck(_Homing):
        def step(self, action):
            while True:
                pass

    with pytest.raises(advisor.BrokenEnvironmentError, match=r"did not answer for 0\.3 s.* episode 1, step 1"):
        advisor.probe(Stuck, step_timeout=0.3)


def test_the_users_own_alarm_is_left_running():
    signal.setitimer(signal.ITIMER_REAL, 1000)
    advisor.probe(_Homing)
    assert signal.setitimer(signal.ITIMER_REAL, 0)[0] > 900


def test_a_slow_environment_says_how_little_the_result_rests_on():
    result = command_json("recommend", "--env", write_env("time.sleep(0.02)"), "--budget", "6s", "--workers", 2)
    assert result["env_steps"] <= 2 * 6.6 * 50
    assert any("rests on little" in note and "--budget" in note for note in result["notes"])


def test_a_simulator_that_allows_one_instance_on_the_machine_gets_one_worker():
    env = write_env()
    with Path("project/mine.py").open("a") as file:
        file.write("    def reset(self, **options):\n        from filelock import FileLock\n")
        file.write("        self.lock = getattr(self, 'lock', None) or FileLock('licence', timeout=0).acquire()\n")
        file.write("        return super().reset(**options)\n")
    result = advisor.autotune(env, steps=50_000, learner="sarsa", workers=2, track=False)
    assert result.mean_return > 14 and any("one worker ran" in note and "licence" in note for note in result.notes)


def test_an_instance_with_a_client_is_not_copied():
    result = advisor.autotune(env := ClientFreesItsWorld(), steps=30_000, learner="sarsa", workers=2, track=False)
    assert any("could free" in note for note in result.notes) and env.client.world()


@pytest.mark.parametrize("count", [0, 1])
def test_neither_sleep_nor_a_long_update_is_a_hang(count):
    def sleeps_in_a_step(handle):
        waking = f"kill -STOP {os.getpid()}; sleep 2; kill -CONT {os.getpid()}"
        handle.env._push = lambda _: subprocess.run(["sh", "-c", waking], check=True).returncode
        probe = HostProbe(handle.host)
        probe.reset(0)
        return probe.step(np.zeros(1))[1]

    def updates_slowly(handle):
        """As if it were code of a learner."""
        exec(
            compile("import time; time.sleep(2)", str(Path(advisor.__file__).with_name("learners") / "slow.py"), "exec")
        )
        return 1

    with Workers(count) as workers:
        workers.open(env_spec := find(_Homing, step_timeout=0.6))
        assert workers.call(env_spec, updates_slowly) > 0
        if count:  # stopping this process would stop the test runner's too
            assert workers.call(env_spec, sleeps_in_a_step) >= 0
