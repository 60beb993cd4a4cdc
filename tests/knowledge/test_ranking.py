import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import advisor
from advisor.study.benchmark import design_row, task_name
from advisor.study.designs import designs
from advisor.study.tasks import shipped_tasks
from knowledge_base import SHIPPED, KnowledgeError, Ranker, Records, portfolio, records
from knowledge_base.records import CHECKPOINTS
from knowledge_base.scores import FLOOR, score_runs
from metafeatures import Profile
from tests.support import command_json

PROFILE = Profile(2, 2, 1, 0, 3, 1.6, 1e-5, entropy=0.0, controllability=1.0)


def made_up(curve_of, costs):
    """Records in which each design's curve is a known function of entropy."""
    entropies, names = np.linspace(0, 3, 30), list(costs)
    tasks = [PROFILE.values() | {"task": str(h), "family": "f", "entropy": h, "random_return": -5.0} for h in entropies]
    runs = [
        {
            "task": str(h),
            "design": name,
            "seed": 0,
            "returns": 7 * curve_of(name, h) - 5,
            "seconds_per_step": costs[name],
        }
        for h in entropies
        for name in names
    ]
    table = pd.DataFrame({"design": names, "learner": "", "approximator": "", "params": "{}", "revision": "1"})
    return Records(table, pd.DataFrame(runs).assign(diverged=False), pd.DataFrame(tasks))


def users_kind(tasks):
    rich_actions = (tasks["continuous_actions"] > 0) | (tasks["action_dimension"] > 1)
    return (
        tasks["state_dimension"].between(4, 100)
        & (tasks["entropy"] > 0)
        & (tasks["reward_sparsity"] < 0.9)
        & rich_actions
    )


def order(ranker, profile=PROFILE, **budget):
    return [prediction.design for prediction in ranker.rank(profile, list(ranker.records.designs["design"]), **budget)]


def test_ranking_follows_a_planted_effect_of_entropy():
    def curve(name, entropy):
        level = {"bold": 1 - entropy / 3, "bold too": 0.99 - entropy / 3, "careful": entropy / 3}[name]
        return np.full(len(CHECKPOINTS), level)

    ranker = Ranker(made_up(curve, {"bold": 1e-6, "bold too": 1e-6, "careful": 1e-6}))
    assert order(ranker) == ["bold", "bold too", "careful"]
    assert order(ranker, replace(PROFILE, entropy=2.8))[0] == "careful"
    unsure = ranker.rank(replace(PROFILE, entropy=1.35), ["bold", "bold too", "careful"])
    assert [prediction.design for prediction in portfolio(unsure)][:2] == ["bold", "careful"]


def test_slow_steps_favour_sample_efficiency_and_fast_ones_cheapness():
    def curve(name, _):
        return np.minimum(np.array(CHECKPOINTS) / {"cheap": 1e5, "efficient": 2e3}[name], 1)

    ranker = Ranker(made_up(curve, {"cheap": 1e-7, "efficient": 1e-3}))
    assert order(ranker, seconds=1, step_seconds=1e-6)[0] == "cheap"
    assert order(ranker, seconds=30, step_seconds=0.01)[0] == "efficient"


def test_a_diverged_run_takes_the_floor_from_then_on():
    made = made_up(lambda name, _: np.ones(3 if name == "wild" else 5), {"wild": 1e-6, "calm": 1e-6})
    made.runs["diverged"] = made.runs["design"] == "wild"
    curves = score_runs(made).curves[0]
    assert curves[0].tolist() == [1] * 3 + [FLOOR] * (len(CHECKPOINTS) - 3)
    assert (curves[1] == 1).all()


def test_damaged_and_newer_records_are_refused_by_name(tmp_path, monkeypatch):
    shipped = Records.read(SHIPPED)
    shipped.write(tmp_path)
    (tmp_path / "runs.parquet").write_bytes(b"PAR1")
    with pytest.raises(KnowledgeError, match=r"runs\.parquet is damaged"):
        Records.read(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(records, "FORMAT", 99)
        shipped.write(tmp_path)
    with pytest.raises(KnowledgeError, match="format 99"):
        Records.read(tmp_path)


def test_shipped_records_are_those_of_todays_plan():
    """If this fails, run `make knowledge`."""
    shipped = Records.read(SHIPPED)
    assert set(shipped.designs["design"]) == {design_row(design)["design"] for design in designs()}
    assert set(shipped.tasks["task"]) == set(map(task_name, shipped_tasks()))
    assert set(PROFILE.values()) <= set(shipped.tasks.columns)


def test_half_of_the_suite_is_like_users_tasks():
    """Four to a hundred inputs, noise, a shaped reward, and continuous or composite actions."""
    assert users_kind(Records.read(SHIPPED).tasks).mean() >= 0.5


def test_users_records_join_the_shipped_ones():
    env = "advisor/GridWorld-v0"
    assert (
        command_json("benchmark", "--env", env, "--env-kwargs", "size=4", "--effort", 0.3, "--out", "mine")["tasks"]
        == 1
    )
    ranking = advisor.recommend(env, env_kwargs={"size": 4}, knowledge="mine")
    assert ranking[0].score > 0.9
    json.dumps([advice.to_data() for advice in ranking], allow_nan=False)


@pytest.mark.parametrize("env", ["MountainCar", "Pendulum", "FrozenLake"])
def test_the_race_is_ordered_among_the_designs_that_can_run(env):
    places = [advice.race_order for advice in advisor.recommend(env, steps=600) if advice.score is not None]
    assert places[0] == 0 and sorted(places) == list(range(len(places)))
