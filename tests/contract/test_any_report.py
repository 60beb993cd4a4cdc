"""Whichever trials a search happens to make, its report can be written."""

from functools import cache
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

import advisor
from advisor import Design
from advisor.designs.recipe import Recipe
from advisor.evaluation.goals import Goal, Point
from advisor.reporting.recommendation import Recommendation
from advisor.training.intervals import Measurements
from advisor.tuning.events import Candidate
from advisor.tuning.state import State, TrialState


@cache
def advised():
    return advisor.probe("Pendulum"), advisor.recommend("Pendulum")


def searched(design, returns, stage="search", first=100, pruned=False, diverged=False):
    curve = [Point(first * place, mean) for place, mean in enumerate(returns, start=1)]
    measured = Measurements(first * max(len(curve), 1), 0, 0, 0.0, [], diverged)
    trial = TrialState(
        0, 1, stage, Candidate(design, 0.0), 0, 1, measured, curve, max(returns, default=0), pruned=pruned
    )
    return State(SimpleNamespace(random_objective=0.0), Goal(), None, 0, True).record_of(trial)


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
    page = result_of(winner, data.draw(st.lists(trials, min_size=12, max_size=24)))._repr_html_()
    assert winner.pair in page and 'id="plot-stability"' in page
