"""Who enters a race, and who goes on."""

from types import SimpleNamespace

from advisor import Design
from advisor.trials.goals import Goal
from advisor.trials.scoring import Score
from advisor.trials.stability import Point
from advisor.trials.trial import Trial
from advisor.tuning.advice import Advice, Ranking, local_adviser
from advisor.tuning.arena import Arena
from advisor.tuning.budget import Budget
from advisor.tuning.entries import Entry
from advisor.tuning.space import SearchSpace
from advisor.tuning.stages import _promoted, entrants
from knowledge_base import Run
from tests.support import opened


def field(task, ranking, budget):
    return entrants(Arena(SimpleNamespace(present=2), None, task, budget, Goal(), 0), ranking, SearchSpace())


def test_a_larger_budget_widens_the_field_and_its_networks():
    _, task = opened("advisor/Lander")
    ranking = local_adviser().rank(task.profile, SearchSpace(), Run(seconds=30))
    small, large = (
        [max(advice.params.get("net_arch", [0])) for advice in field(task, ranking, Budget(seconds))]
        for seconds in (30, 600)
    )
    assert len(small) < len(large) and max(small) < max(large)


def test_a_third_design_of_one_pair_yields_only_where_the_budget_goes_beyond_the_records():
    _, task = opened("advisor/Lander")
    designs = [Design("sarsa", "tiles", {"alpha": alpha}) for alpha in (0.1, 0.2, 0.3)] + [Design("qrc", "tiles")]
    lines = [Advice(design, 0.5, [], steps_to_learn=1, race_order=place) for place, design in enumerate(designs)]
    within, beyond = (field(task, Ranking(lines, [], []), Budget(steps=steps)) for steps in (10**6, 10**7))
    assert [advice.race_order for advice in within] == [0, 1, 2, 3]
    assert [advice.race_order for advice in beyond] == [0, 1, 3, 2]


def after_a_heat(expected, earned):
    entries = []
    for number, (score, mean) in enumerate(zip(expected, earned, strict=True)):
        trial = Trial(Design("sarsa", "tiles"), 0, 1, curve=[Point(1, mean)], latest=Score([mean] * 4))
        entries.append(Entry(number, 1, "race", trial, 0.0, score))
    return entries


def test_the_favourite_goes_on_from_behind_unless_it_diverged():
    entries = after_a_heat(expected=[0.9, 0.3, 0.2, 0.1], earned=[0.0, 1.0, 2.0, 3.0])
    assert [entry.number for entry in _promoted(entries, 2)] == [3, 0]
    entries[0].trial.diverged = True
    assert [entry.number for entry in _promoted(entries, 2)] == [3, 1]


def test_a_favourite_that_leads_takes_one_place():
    entries = after_a_heat(expected=[0.9, 0.3, 0.2, 0.1], earned=[4.0, 1.0, 2.0, 3.0])
    assert [entry.number for entry in _promoted(entries, 2)] == [0, 3]
