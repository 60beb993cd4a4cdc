import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

import advisor
from advisor import Design, InputError
from advisor.envs.spec import find
from advisor.execution.workers import Workers
from advisor.learners import LEARNERS
from advisor.study import benchmark as module
from advisor.study.designs import Candidate
from advisor.study.finding import ReferenceTask, _references, _share_out, tune_design
from advisor.study.seeds import SEEDS, SET_ASIDE
from advisor.study.timed_runs import run_for_seconds
from knowledge_base import SHIPPED, Records
from tests.support import command_json, opened, quick
from tests.user_envs import _Homing

DESIGNS = [Candidate(Design("sarsa", "table")), Candidate(Design("q-learning", "table"))]


def benchmark(
    envs=("advisor/Chain", "advisor/Cliff"),
    seeds=1,
    effort=0.01,
    long_tasks=0,
    leader_seeds=0,
    designs=DESIGNS,
    **options,
):
    extent = module.Extent(seeds, effort, long_tasks, leader_seeds)
    with Workers(0) as workers:
        return module.run_benchmark(workers, list(map(find, envs)), designs, Path("records"), extent, **options)


def kept(before, after):
    """How many runs were not made again."""
    return len(before.runs.merge(after.runs, on=["task", "design", "seed", "seconds_per_step"]))


def test_only_what_is_missing_or_revised_is_run(monkeypatch):
    first, wider = benchmark(), benchmark(seeds=2)
    assert (len(first.runs), len(wider.runs), kept(first, wider)) == (4, 8, 4)
    monkeypatch.setitem(LEARNERS, "sarsa", replace(LEARNERS["sarsa"], revision=99))
    revised = benchmark(["advisor/Chain"], seeds=2)
    assert (len(revised.runs), len(revised.designs), kept(wider, revised)) == (8, 3, 6)
    assert kept(revised, benchmark(["advisor/Chain"], effort=0.02)) == 6
    assert sorted(path.name for path in Path("records").glob("[!.]*")) == [
        "designs.parquet",
        "runs.parquet",
        "tasks.parquet",
    ]


def test_leaders_run_longer_and_minor_designs_on_fewer_seeds(monkeypatch):
    monkeypatch.setattr(module, "_LEADERS", 1)
    monkeypatch.setattr(module, "_FRONT_RUNNERS", 1)
    designs = [DESIGNS[1], Candidate(Design("sarsa", "table", {"alpha": 0}))]
    benchmark_cliff = partial(benchmark, ["advisor/Cliff"], seeds=2, leader_seeds=3, designs=designs)
    short, drawn_out = benchmark_cliff(), benchmark_cliff(long_tasks=1)
    assert (len(short.runs), kept(short, drawn_out)) == (5, 4)
    before, after = short.runs.iloc[0], drawn_out.runs.iloc[0]
    assert after["design"].startswith("q-learning") and after["effort"] == 10 * before["effort"]
    assert list(after["returns"][: len(before["returns"])]) == list(before["returns"])
    assert len(after["returns"]) > len(before["returns"])
    assert kept(drawn_out, benchmark_cliff(long_tasks=1)) == 5


def test_a_benchmark_that_was_killed_keeps_its_shards(monkeypatch):
    def kill(share):
        if share:
            patch.setattr(Records, "write", lambda *_: None)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        benchmark(on_progress=kill)
    some = Records.read(Path("records"))
    assert len(some.runs) == 2 and advisor.recommend("FrozenLake", knowledge="records")
    assert kept(some, whole := benchmark()) == 2 and len(whole.runs) == 4


def test_runs_from_before_and_after_a_change_of_code_are_not_mixed():
    Path("mine.py").write_text("import gymnasium\ndef make(): return gymnasium.make('FrozenLake-v1')\n")
    benchmark(["mine.py:make"])
    Path("mine.py").write_text("import gymnasium\ndef make(): return gymnasium.make('FrozenLake8x8-v1')\n")
    with pytest.raises(InputError, match=r"code of mine\.py:make has changed"):
        benchmark(["mine.py:make"])


def test_tuning_mends_a_design_that_starts_badly():
    reference = ReferenceTask(find("MountainCar"), "car", advisor.probe("MountainCar"), -200, -150, -100)
    fixed = {"tilings": 8, "resolution": 8, "gamma": 1.0, "lambda": 0.9, "epsilon": 0.0}
    found = tune_design(None, Design("sarsa", "tiles", fixed | {"alpha": 1e-6}), fixed, [reference])
    assert found["params"]["alpha"] > 1e-3 and found["scores"]["found"] > found["scores"]["start"] + 0.3


def test_no_design_is_tuned_on_a_group_that_is_set_aside():
    shares = _share_out(_references(Records.read(SHIPPED)))
    assert shares.keys() == SEEDS.keys() and all(shares.values())
    assert {reference.group for share in shares.values() for reference in share}.isdisjoint(SET_ASIDE)


def test_records_of_another_revision_do_not_count(caplog):
    records, options = benchmark(["advisor/Cliff"]), {"steps": 5000}
    shipped = advisor.recommend("advisor/Cliff", **options).to_data()
    assert advisor.recommend("advisor/Cliff", knowledge="records", **options).to_data() != shipped
    replace(records, designs=records.designs.assign(revision="0.1")).write(Path("records"))
    assert advisor.recommend("advisor/Cliff", knowledge="records", **options).to_data() == shipped
    assert "2 runs in records" in caplog.text


def test_users_records_join_the_shipped_ones():
    env, options = "advisor/GridWorld-v0", {"env_kwargs": {"size": 4}, "steps": 4096}
    made = command_json("benchmark", "--env", env, "--env-kwargs", "size=4", "--effort", 0.1, "--out", "mine")
    shipped, joined = advisor.recommend(env, **options), advisor.recommend(env, knowledge="mine", **options)
    assert made["tasks"] == 1 and joined.neighbours[0].task == f"{env} size=4" != shipped.neighbours[0].task
    json.dumps([advice.to_data() for advice in joined], allow_nan=False)

    # The user's runs count with their task's weight, even where they contradict all the shipped ones.
    records, first = Records.read(Path("mine")), joined[0].design
    names = records.designs.query("learner == @first.learner and approximator == @first.approximator")["design"]
    failed = records.runs["design"].isin(names)
    # At once: a later divergence is no risk to so short a run, and how far a run gets depends on the machine.
    returns = [curve[:1] if fails else curve for curve, fails in zip(records.runs["returns"], failed, strict=True)]
    runs = records.runs.assign(diverged=records.runs["diverged"] | failed, returns=returns)
    replace(records, runs=runs).write(Path("mine"))
    contradicted = advisor.recommend(env, knowledge="mine", **options)
    after = next(advice for advice in contradicted if advice.design == first)
    assert after.risk - joined[0].risk > joined.neighbours[0].weight / 2 and after.score < joined[0].score


def test_a_timed_run_keeps_its_curve_against_steps_and_cpu_time():
    handle, task = opened(_Homing)
    run = run_for_seconds(handle, task, quick("dqn"), 0, 1.0)
    assert len(run["returns"]) == len(run["curve_steps"]) == len(run["training_returns"]) >= 5
    assert sorted(run["curve_steps"]) == run["curve_steps"] and run["curve_seconds"][-1] >= 0.98
    assert run["returns"][-1] > task.random_return


def test_records_keep_their_runs_when_a_design_gains_a_parameter():
    records = benchmark(["advisor/Cliff"])
    names = {name: f"{name[:-8]}00000000" for name in records.designs["design"]}
    fewer = [json.dumps({"gamma": json.loads(params)["gamma"]}) for params in records.designs["params"]]
    replace(records, designs=records.designs.assign(params=fewer)).renamed(names).write(Path("records"))
    assert kept(records, benchmark(["advisor/Cliff"])) == 2
