from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import advisor
from advisor.study.designs import candidates
from advisor.study.tasks import shipped_tasks, suite_tasks, task_name
from advisor.tuning.knowledge import design_row
from knowledge_base import SHIPPED, KnowledgeError, Ranker, Records, Run, portfolio, records
from knowledge_base.records import CHECKPOINTS
from knowledge_base.scores import FLOOR, score_runs
from metafeatures import Profile

PROFILE = Profile(2, 2, 1, 0, 3, 1.6, 1e-5, entropy=0.0, controllability=1.0)


def made_up(curve_of, costs):
    """Records in which each design's curve is a known function of entropy."""
    entropies, names = np.linspace(0, 3, 91), list(costs)
    tasks = [
        PROFILE.values() | {"task": str(h), "family": "f", "group": "g", "entropy": h, "random_return": -5.0}
        for h in entropies
    ]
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
    return Records(
        table, pd.DataFrame(runs).assign(diverged=False, effort=1.0), pd.DataFrame(tasks).assign(optimal_return=np.nan)
    )


def users_kind(tasks):
    rich_actions = (tasks["continuous_actions"] > 0) | (tasks["action_dimension"] > 1)
    return (
        tasks["state_dimension"].between(4, 100)
        & ((tasks["entropy"] > 0) | (tasks["irrelevant_share"] > 0))
        & (tasks["reward_sparsity"] < 0.9)
        & rich_actions
    )


def order(ranker, profile=PROFILE, **budget):
    return [
        prediction.design for prediction in ranker.rank(profile, list(ranker.records.designs["design"]), Run(**budget))
    ]


def test_ranking_follows_a_planted_effect_of_entropy():
    def curve(name, entropy):
        level = {"bold": 1 - entropy / 3, "bold too": 0.99 - entropy / 3, "careful": entropy / 3}[name]
        return np.full(len(CHECKPOINTS), level)

    ranker = Ranker(made_up(curve, {"bold": 1e-6, "bold too": 1e-6, "careful": 1e-6}))
    assert order(ranker) == ["bold", "bold too", "careful"]
    assert order(ranker, replace(PROFILE, entropy=2.8))[0] == "careful"
    unsure = ranker.rank(replace(PROFILE, entropy=1.35), ["bold", "bold too", "careful"], Run())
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
    curves = score_runs(made).curves[0, :, 0]
    assert curves[0].tolist() == [1] * 3 + [FLOOR] * (len(CHECKPOINTS) - 3)
    assert (curves[1] == 1).all()


def with_seeds(made, change):
    """`change(design, seed, returns)` gives the returns of each of four seeds."""
    runs = pd.concat([made.runs.assign(seed=seed) for seed in range(4)], ignore_index=True)
    return replace(made, runs=runs.assign(returns=list(map(change, runs["design"], runs["seed"], runs["returns"]))))


def test_the_scale_ends_at_the_optimum_or_at_the_best_design_on_fresh_seeds():
    made = made_up(lambda name, _: np.ones(3), {"lucky": 1e-6, "steady": 1e-6})
    made = with_seeds(made, lambda name, seed, returns: returns + (name == "lucky") * (1.4 if seed % 2 else -0.7))
    fresh_best = (7 + 6.3) / 2  # each half of the seeds is scored on the other half's choice
    assert score_runs(made).means().curves[0, :, -1] == pytest.approx(np.array([7.35, 7]) / fresh_best)
    made.tasks["optimal_return"] = 9.0
    assert score_runs(made).means().curves[0, 1, -1] == pytest.approx(0.5)


def test_a_long_run_draws_out_the_curves_of_the_other_seeds():
    made = made_up(lambda *_: np.array([0.1, 0.2]), {"slow": 1e-6})
    made = with_seeds(made, lambda _, seed, returns: returns + 0.7 if seed else np.append(returns, [-1.5, 0.6]))
    made.runs["effort"], made.tasks["optimal_return"] = np.where(made.runs["seed"], 1.0, 10.0), 2.0
    assert score_runs(made).curves[0, 0, 1, :5] == pytest.approx([0.2, 0.3, 0.6, 0.9, 0.9])


def test_intervals_and_risks_are_those_of_the_similar_tasks():
    rng = np.random.default_rng(0)
    made = made_up(lambda _, entropy: np.full(3, 0.9 if entropy < 1.5 else rng.uniform(0.1, 0.5)), {"one": 1e-6})
    made.runs["diverged"], made.tasks["optimal_return"] = made.tasks["entropy"] > 2.5, 2.0
    calm, wild = (Ranker(made).rank(replace(PROFILE, entropy=bits), ["one"], Run(1000))[0] for bits in (0.3, 2.9))
    assert wild.risk == 0  # they diverged later than this run ends
    risks = [Ranker(made).rank(replace(PROFILE, entropy=bits), ["one"], Run(2000))[0].risk for bits in (0.3, 2.9)]
    assert risks[0] < 0.05 and risks[1] > 0.7
    assert calm.interval == pytest.approx((0.9, 0.9), abs=0.05)
    assert wild.interval[0] < wild.score < wild.interval[1] < 0.5


def test_a_group_that_is_left_out_takes_the_designs_tuned_on_it_along():
    known = Records.read(SHIPPED).without("cart")
    assert "cart" not in " ".join([*known.tasks["group"], *known.designs["tuned_on"]]).split()
    assert set(known.runs["design"]) == set(known.designs["design"]) & set(Records.read(SHIPPED).runs["design"])
    assert 20 < len(known.designs) < len(candidates())


def test_a_task_far_from_all_known_ones_is_said_to_be():
    likeness = Ranker(Records.read(SHIPPED)).likeness
    assert not likeness.out_of_range_features(PROFILE)
    assert "state_dimension is 20,000" in likeness.out_of_range_features(replace(PROFILE, state_dimension=20_000))[0]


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
    assert set(shipped.designs["design"]) == {design_row(candidate.design)["design"] for candidate in candidates()}
    assert set(map(task_name, suite_tasks())) < set(shipped.tasks["task"]) <= set(map(task_name, shipped_tasks()))
    assert set(PROFILE.values()) <= set(shipped.tasks.columns)


def test_half_of_the_suite_is_like_users_tasks():
    """Four to a hundred inputs, noise, a shaped reward, and continuous or composite actions."""
    tasks = Records.read(SHIPPED).tasks
    assert users_kind(tasks[tasks["task"].isin(map(task_name, suite_tasks()))]).mean() >= 0.5


@pytest.mark.parametrize("env", ["MountainCar", "Pendulum", "FrozenLake"])
def test_the_race_is_ordered_among_the_designs_that_can_run(env):
    places = [advice.race_order for advice in advisor.recommend(env, steps=600) if advice.score is not None]
    assert places[0] == 0 and sorted(places) == list(range(len(places)))


def test_a_design_gains_nothing_from_having_run_on_easy_tasks_alone():
    def curve(name, entropy):
        return np.full(3, (0.9 if round(entropy * 30) % 2 else 0.3) - 0.1 * (name == "choosy"))

    made = made_up(curve, {"choosy": 1e-6, "everywhere": 1e-6})
    made.tasks["optimal_return"], is_easy = 2.0, made.runs["returns"].map(max) > 0
    assert order(Ranker(replace(made, runs=made.runs[is_easy | (made.runs["design"] != "choosy")])))[0] == "everywhere"


def test_the_chance_to_end_near_the_best_and_the_expected_curve_are_those_of_similar_tasks():
    rng = np.random.default_rng(0)

    def curve(name, _):
        level = {"steady": 0.8, "erratic": 1.0 if rng.random() < 0.3 else 0.2}[name]
        return level * np.minimum(np.array(CHECKPOINTS) / 2**12, 1)

    made = made_up(curve, {"steady": 1e-6, "erratic": 1e-6})
    made.tasks["entropy"], made.tasks["optimal_return"] = 0.0, 2.0
    steady, erratic = Ranker(made).rank(PROFILE, ["steady", "erratic"], Run(2**16))
    wins = (made.runs["returns"].map(max) > 1).sum() / len(made.tasks)
    assert (steady.chance_near_best, erratic.chance_near_best) == pytest.approx((1 - wins, wins), abs=0.01)
    assert steady.expected_curve[2] == pytest.approx((2**11, 0.3, 0), abs=1e-6)
    assert erratic.expected_curve[-1] == pytest.approx((2**16, 0.2 + 0.8 * wins, 0.8 * (wins - wins**2) ** 0.5))


def test_a_timed_curve_is_read_at_its_own_steps(tmp_path):
    made = made_up(lambda *_: np.array([0.0, 1.0]), {"timed": 1e-6})
    made.tasks["optimal_return"] = 2.0
    made.runs["curve_steps"] = [np.array([2.0**10, 2.0**14])] * len(made.runs)
    made.write(tmp_path)
    assert score_runs(Records.read(tmp_path)).curves[0, 0, 0, :8] == pytest.approx([0, 0, 0, 0.25, 0.5, 0.75, 1, 1])
    made.runs["curve_steps"] = [np.array([5.0, 4.0])] * len(made.runs)
    made.write(tmp_path)
    with pytest.raises(KnowledgeError, match="curve_steps"):
        Records.read(tmp_path)
