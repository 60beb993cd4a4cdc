"""The scheduler on recorded curves."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from advisor import InputError
from advisor.evaluation.goals import Goal
from advisor.tuning import event_log, events
from advisor.tuning.rules import Rules
from advisor.tuning.sampling import study_of
from advisor.tuning.scheduler import next_command
from tests.simulation import RecordedTask, Simulation

TASKS = ["advisor/MountainCar-v0", "advisor/Cliff-v0 slip=0.05", "advisor/Catch-v0", "advisor/DrugDosing-v0"]
FEW_TRIALS = Rules(most_search_trials=9, online_trials=12, online_confirm_seeds=2, online_score_seeds=3)
COMMANDS = events.Command.__value__
world = cache(RecordedTask)

searches = st.builds(
    lambda task, budget, **rest: Simulation(world(*task), **budget, **rest, rules=FEW_TRIALS),
    st.tuples(st.sampled_from(TASKS), st.sampled_from([0.0, 0.3]), st.sampled_from([None, 1e-4])),
    st.sampled_from([{"steps": 100}, {"steps": 30_000}, {"steps": 10**7}, {"seconds": 1.0}, {"seconds": 300.0}]),
    workers=st.integers(1, 5),
    seed=st.integers(0, 1000),
    goal=st.sampled_from([Goal(), Goal(target=0.8), Goal("online")]),
    fails=st.sampled_from([lambda _: False, lambda number: number % 5 == 1]),
)


def logged(search, kind):
    return [event for event, _ in search.log if isinstance(event, kind)]


@given(searches)
def test_a_search_ends_within_its_budget_and_its_workers(search):
    search.run()
    state = search.new_state()
    for event, seconds in search.log:
        state.apply(event, seconds)
        assert state.used <= state.total * (1 + 1e-9)
        assert sum(each.cores for each in state.running.values()) <= state.workers
    assert state.is_finished and not state.running
    assert sorted(stop.number for stop in logged(search, events.Stop)) == list(state.trials)


@settings(max_examples=25)
@given(searches, st.data())
def test_any_prefix_of_a_log_resumes_to_the_same_decisions(search, data):
    search.run()
    cut = data.draw(st.integers(2, len(search.log)))
    Path("events.jsonl").unlink(missing_ok=True)
    event_log.append(Path("events.jsonl"), search.log[:cut])
    event_log.replay(Path("events.jsonl"), state := search.new_state())
    for event, seconds in search.log[cut:]:
        assert next_command(state) == (event if isinstance(event, COMMANDS) else None)
        state.apply(event, seconds)
    assert state.records == search.state.records and state.incumbent == search.state.incumbent


@settings(max_examples=40)
@given(st.data())
def test_a_damaged_event_is_refused_by_its_line_or_leaves_a_state(data):
    lines = [json.loads(event_log.line_of(*each)) for each in finished().log[:60]]
    line = data.draw(st.sampled_from(lines))
    line[data.draw(st.sampled_from(sorted(line)))] = data.draw(st.sampled_from([None, -1, 10**400, "x", [], [7], {}]))
    Path("events.jsonl").write_text("".join(json.dumps(each) + "\n" for each in lines))
    try:
        event_log.replay(Path("events.jsonl"), state := finished().new_state())
    except InputError as error:
        assert "of events.jsonl" in str(error)
    else:
        assert state.trials


@cache
def finished():
    search = Simulation(world(TASKS[0], 0.0), seconds=30.0, rules=replace(Rules(), most_search_trials=15))
    search.run()
    return search


def test_the_race_halves_the_candidates_and_gives_each_the_same():
    first, second = [stage for stage in finished().state.stages if stage.name == "race"]
    assert (len(first.candidates), len(second.members)) == (12, 6)
    given_first = [each.amount for each in logged(finished(), events.Continue)[:12]]
    assert given_first == pytest.approx([first.amount] * 12) and second.amount == pytest.approx(2 * first.amount)


def test_optuna_is_told_the_score_by_which_trials_are_chosen():
    records = {record["number"]: record for record in finished().state.records if record["stage"] == "search"}
    told = {trial.user_attrs["number"]: trial.value for trial in study_of(finished().state).trials}
    assert len(told) > 8 and told == {number: record["score"] for number, record in records.items()}


def test_a_searched_trial_is_pruned_only_below_the_median():
    searched = finished().state.of_stage("search")
    pruned, whole = ([each for each in searched if each.pruned == flag] for flag in (True, False))
    assert pruned and max(each.first_look for each in pruned) < max(each.first_look for each in whole)
    assert {round(each.spent / whole[0].spent, 2) for each in pruned} == {0.4}


@pytest.mark.parametrize("promotes_favourite", [True, False])
def test_the_favourite_goes_on_from_behind(promotes_favourite):
    search = Simulation(
        world(TASKS[0], 0.0), seconds=30.0, rules=replace(FEW_TRIALS, promotes_favourite=promotes_favourite)
    )
    search.observed = lambda number, *_: float(number)  # the later a candidate is ranked, the better it starts
    search.run()
    favourite = np.argmax([each.prior for each in search.state.candidates])
    assert favourite < 6 and search.state.stages[1].members == (11, 10, 9, 8, 7, favourite if promotes_favourite else 6)


def test_a_larger_budget_admits_more_candidates_and_larger_networks():
    small, large = (Simulation(world(TASKS[3]), seconds=seconds).state.candidates for seconds in (30.0, 600.0))
    widest = [max(max(each.design.params.get("net_arch", [0])) for each in found) for found in (small, large)]
    assert len(small) < len(large) and widest[0] < widest[1]


def test_a_target_ends_the_search_early():
    search = Simulation(world(TASKS[1], 0.0), seconds=300.0, goal=Goal(target=0.5))
    assert search.run() >= 0.5 and search.state.used < 30 and "target" in search.state.stage.stopped_early


def test_three_failures_in_a_row_stop_the_search():
    assert Simulation(world(TASKS[0]), seconds=30.0, fails=lambda _: True).run() == events.Abort("it crashed")


def test_an_extension_continues_the_winner_and_compares_with_it():
    search = Simulation(world(TASKS[2], 0.0), steps=10**6, rules=FEW_TRIALS)
    before, incumbent = search.run(), search.state.incumbent
    search.record(events.Configured(4 * 10**6, 2)), search.record(events.RoundEnded())
    search.start_round()
    assert search.run() >= before - 0.02 and incumbent in logged(search, events.Compare)[-1].policies
    assert [each.origin for each in search.state.stages[0].candidates if each.continues] == [incumbent[0]]


def test_the_race_beats_training_the_first_two_choices():
    def mean(rules):
        return sum(Simulation(world(task, 0.0), seconds=3.0, rules=rules).run() for task in TASKS)

    assert mean(FEW_TRIALS) > mean(replace(FEW_TRIALS, candidates=2))


def hosted(seconds=30.0, **options):
    return Simulation(world(TASKS[3], 0.0, 1e-4), seconds=seconds, **options)


def test_a_leader_that_is_still_climbing_gets_every_core_and_one_that_has_levelled_off_does_not():
    def most_cores(level_at):
        search = hosted(rules=replace(Rules(), fewest_search_trials=10**9))
        search.observed = lambda number, steps, _: is_deep(search, number) * min(steps / level_at, 1)
        search.run()
        return max(each.cores for each in logged(search, events.Continue))

    def is_deep(search, number):
        return search.state.trials[number].design.learner == "ppo"

    assert (most_cores(10**7), most_cores(10)) == (2, 1)


def test_while_nothing_learns_the_favourite_trains_on_beside_other_kinds():
    search = hosted()
    search.observed = lambda number, *_: -number / 1000 if number else -1.0
    search.run()
    state, explored = search.state, [stage for stage in search.state.stages if stage.name == "explore"]
    favourite = max(state.of_stage("race"), key=lambda trial: trial.candidate.prior)
    assert [stage.members for stage in explored] == [(favourite.number,)] * 2
    assert (
        len({str(trial.design) for trial in state.trials.values() if trial.stage != "search"})
        == len(state.candidates) + 2
    )
    assert favourite.spent == max(trial.spent for trial in state.trials.values())
