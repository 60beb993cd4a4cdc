"""Whichever trials a search happens to make, its report can be written."""

from functools import cache

from hypothesis import given, settings
from hypothesis import strategies as st

import advisor
from advisor import Design
from advisor.reporting.recommendation import Recommendation
from advisor.reporting.report import render
from advisor.storage.trial_log import record_of
from advisor.trials.recipe import Recipe
from advisor.trials.stability import Point
from advisor.trials.trial import Trial
from advisor.tuning.budget import Budget
from advisor.tuning.entries import Entry


@cache
def advised():
    return advisor.probe("Pendulum"), advisor.recommend("Pendulum")


def searched(design, returns, stage="search", first=100, pruned=False, diverged=False):
    curve = [Point(first * place, mean) for place, mean in enumerate(returns, start=1)]
    trial = Trial(design, 0, 1, steps=first * max(len(curve), 1), curve=curve, diverged=diverged)
    return record_of(Entry(0, 1, stage, trial, 0.0, pruned=pruned), Budget())


def result_of(design, records):
    return Recommendation("task", *advised(), Recipe(design, seed=0), random_objective=0.0, records=records)


def test_a_setting_that_is_text_gets_no_axis():
    designs = [
        Design("sac", "mlp", {"ent_coef": bonus, "learning_rate": rate})
        for bonus in ("auto_0.1", "auto_0.01", 0.05)
        for rate in (1e-4, 1e-3)
    ]
    plot = result_of(designs[0], [searched(design, [1.0]) for design in designs]).plots["sensitivity"]
    assert b"learning_rate of sac" in plot and b"ent_coef" not in plot


@settings(max_examples=10)
@given(st.data())
def test_any_trials_of_the_ranked_designs_give_a_report(data):
    designs = [advice.design for advice in advised()[1]]
    winner = data.draw(st.sampled_from(designs))
    trials = st.builds(
        searched,
        st.sampled_from([design for design in designs if design.pair == winner.pair]) | st.sampled_from(designs),
        st.lists(st.floats(-1e12, 1e12), max_size=4),
        st.sampled_from(["search", "search", "race", "confirm"]),
        st.integers(1, 10**8),
        st.booleans(),
        st.booleans(),
    )
    page = render(result_of(winner, data.draw(st.lists(trials, min_size=12, max_size=24))))
    assert winner.pair in page and 'id="plot-stability"' in page
