from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

import advisor
from advisor import Design
from advisor.envs.spec import find
from advisor.execution.workers import Workers
from advisor.study.analysis import chain
from advisor.study.analysis.evidence import Evidence
from advisor.study.analysis.statistics import Comparison, correlation
from advisor.study.exact import GAMMA, judged_exactly
from advisor.study.experiments import RECORDS, Pool, drawn, run_experiments
from advisor.tasks.handle import EnvHandle
from docs.tables import DOCS
from knowledge_base import SHIPPED, Records
from tests.support import command_json


def test_the_page_is_what_the_command_writes():
    """If this fails, run `advisor study --out docs`."""
    written = command_json("study", "--out", "out")
    assert Path(written["page"]).read_bytes() == (DOCS / "study.md").read_bytes()
    assert {Path(each).name for each in written["figures"]} == {each.name for each in (DOCS / "study").iterdir()}


def test_an_effect_planted_in_the_records_is_recovered():
    """Families differ far more than the effect, and the draws that did the choosing have none of it."""
    knowledge, records, rng = Records.read(SHIPPED), Records.read(RECORDS), np.random.default_rng(0)
    runs = Evidence(records, knowledge).pool("long")
    level = runs["family"].map(dict(zip(runs["family"].unique(), rng.uniform(0.1, 0.7, 35), strict=True)))
    scores = level + 0.1 * ((runs["arm"] == "qrc + tiles") & (runs["seed"] > 0)) + rng.normal(0, 0.03, len(runs))
    returns = [np.full(8, each) for each in runs["random_return"] + scores * runs["unit"]]
    made_up = Records(records.designs, runs[records.runs.columns].assign(returns=returns), records.tasks)
    tuned = Evidence(made_up, knowledge).tuned("long")
    planted, absent = tuned.gain("qrc + tiles", "sarsa + tiles"), tuned.gain("vaps + tiles", "sarsa + tiles")
    assert planted[:3] == pytest.approx([0.1] * 3, abs=0.035) and absent[:3] == pytest.approx([0] * 3, abs=0.035)


def test_intervals_hold_the_truth_about_as_often_as_they_say():
    rng = np.random.default_rng(0)
    estimates = [Comparison(pd.DataFrame({"arm": rng.standard_t(3, 35)}))["arm"] for _ in range(200)]
    assert 0.9 <= np.mean([each.low < 0 < each.high for each in estimates]) <= 0.99


def test_the_correlation_is_spearmans():
    x, noise = np.random.default_rng(0).integers(6, size=(2, 30))
    tasks = pd.DataFrame({"family": range(30), "x": x, "y": x + noise})
    assert correlation(tasks, "x", "y").value == pytest.approx(spearmanr(x, x + noise).statistic)


def test_our_td_has_the_exact_bias_and_variance():
    errors, kept = chain.errors_by_lambda(), (1 - chain.ALPHA) ** chain.EPISODES
    assert errors["measured_variance"].to_numpy() == pytest.approx(errors["variance"], rel=0.08)
    assert errors["measured_bias"].to_numpy() == pytest.approx(errors["bias"], rel=0.1, abs=0.05)
    lengths = np.arange(1, chain.STATES + 1)  # at λ = 1, each value is a fading mean of its own returns
    variance = chain.NOISE**2 * lengths.mean() * chain.ALPHA / (2 - chain.ALPHA) * (1 - kept**2)
    assert chain.exact_errors(1.0) == pytest.approx((kept**2 * np.mean(lengths**2), variance))


def test_planning_on_the_true_table_is_judged_exact():
    options, params = {"states": 30}, {"gamma": GAMMA, "model": "given"}
    policy = advisor.train(Design("value-iteration", "table", params), "RandomMDP", env_kwargs=options, steps=2000)
    judged = judged_exactly(EnvHandle(find("RandomMDP", options)), policy)
    assert judged == pytest.approx({"exact_score": 1, "value_error": 0, "gap_error": 0}, abs=1e-3)


@given(st.text(st.characters(codec="utf-8")))
def test_arms_share_their_draws_which_span_the_range(key):
    ours, theirs = (list(drawn(Design(learner, "tiles"), key, 4)) for learner in ("sarsa", "qrc"))
    assert [each.params["alpha"] for each in ours] == [each.params["alpha"] for each in theirs]
    decays = sorted(each.params["lambda"] for each in ours)
    assert decays == pytest.approx(0.98 * (np.arange(4) + 0.5) / 4, abs=0.124)


@pytest.mark.parametrize("exact", [False, True])
def test_the_best_draw_runs_again_on_fresh_seeds_and_nothing_runs_twice(exact):
    source, design = find("RandomMDP" if exact else "advisor/Cliff"), Design("sarsa", "table", {"gamma": GAMMA})
    pools = {"any": Pool([source], {"arm": design}, lambda _: 4096, 4, 2, exact)}
    with Workers(0) as workers:
        first, again = (run_experiments(workers, pools, Path("records")).runs for _ in range(2))
    tried, reruns = first[first["seed"] == 0], first[first["seed"] > 0]
    score = tried["exact_score"] if exact else tried["returns"].map(lambda returns: np.mean(returns[-2:]))
    best = tried.loc[score.idxmax(), "design"]
    assert len(tried) == 4 and list(reruns["design"]) == [best, best]
    assert list(again["seconds_per_step"]) == list(first["seconds_per_step"])
