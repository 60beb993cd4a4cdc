"""Logs as they are kept, and the advice that comes from them alone."""

import json
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from minari.data_collector import EpisodeBuffer

import advisor
from advisor import Design, InputError
from advisor.data.reading import read_log
from tests.support import command, command_json, refusal

COLUMNS = {
    **{"observation": ["Temp", "Tariff"], "action": ["Heater"], "reward": ["Profit"]},
    **{"episode": ["Day"], "time": ["Clock"]},
}
OPTIONS = [word for role, names in COLUMNS.items() for word in ("--column", f"{role}={','.join(names)}")]
HEAT, HOURS = {"off": 0.0, "low": 1.0, "high": 2.0}, 24


def plant(rule, days, noise=0.0, seed=0):
    """A room that should stay at 20 degrees. Power is dear in every third hour."""
    rng, rows, start = np.random.default_rng(seed), [], pd.Timestamp("2026-03-01")
    for day in range(days):
        temp = rng.uniform(16, 24)
        for hour in range(HOURS):
            tariff = "day" if hour % 3 else "peak"
            usual = rule(temp, tariff)
            heater = str(rng.choice(list(HEAT))) if rng.random() < noise else usual
            profit = -abs(temp - 20) - HEAT[heater] * (0.1 if tariff == "day" else 0.5)
            chance = noise / 3 + (1 - noise) * (heater == usual)
            rows.append((day, start + pd.Timedelta(days=day, hours=hour), temp, tariff, heater, profit, chance))
            temp = round(temp + HEAT[heater] - 0.9 + 0.2 * rng.normal(), 3)
    return pd.DataFrame(rows, columns=["Day", "Clock", "Temp", "Tariff", "Heater", "Profit", "Chance"]).round(
        {"Temp": 3}
    )


def good(temp, _tariff):
    return "high" if temp < 19.4 else "low" if temp < 20.4 else "off"


def too_warm(temp, tariff):
    return good(temp - 2, tariff)


def earned(rule, days=200):
    return plant(rule, days, seed=1)["Profit"].sum() / days


def as_rule(policy):
    return lambda temp, tariff: policy.predict({"Temp": temp, "Tariff": tariff})[0]


def transitions(log):
    parts = log.observations, log.actions, log.rewards, log.next_observations, log.terminated
    return np.column_stack(parts)[log.has_next].round(9).tolist()


@pytest.fixture(scope="module")
def small():
    return plant(good, 4, 0.5)


def test_each_row_leads_to_the_next_of_its_episode_and_the_last_is_a_time_limit(small):
    log, numbers = read_log(small, None, COLUMNS), small.assign(Tariff=small["Tariff"] == "peak")
    numbers["Heater"] = numbers["Heater"].map({"high": 0, "low": 1, "off": 2})
    following = numbers.groupby("Day")[["Temp", "Tariff"]].shift(-1)
    expected = pd.concat([numbers[["Temp", "Tariff", "Heater", "Profit"]], following], axis=1).dropna().assign(end=0)
    assert transitions(log) == expected.to_numpy(float).round(9).tolist()
    np.testing.assert_allclose(log.returns, small.groupby("Day")["Profit"].sum())
    assert "not used: Chance" in log.understood[1] and "high, low, off" in " ".join(log.understood)


def written(*frames, **options):
    for number, frame in enumerate(frames):
        frame.to_csv(f"part{number}.csv", index=False, **options)
    return [f"part{number}.csv" for number in range(len(frames))]


KEPT_AS = {
    "shuffled": lambda log: log.sample(frac=1, random_state=0),
    "repeated rows": lambda log: pd.concat([log, log[10:40]]),
    "two files that overlap": lambda log: written(log[:50], log[45:]),
    "a pattern": lambda log: written(log[:30], log[30:]) and "part*.csv",
    "columns in another order": lambda log: written(log[:48], log[48:].iloc[:, ::-1]),
    "German": lambda log: written(log.assign(Day=log["Day"] + 1), sep=";", decimal=",", date_format="13.%m.%Y %H:%M"),
    "numbers that begin again in each file": lambda log: written(
        *(part.assign(Day=part["Day"] % 2, Clock=part["Clock"].dt.hour) for part in (log[:48], log[48:]))
    ),
    "careless words": lambda log: log.assign(
        Heater=log["Heater"].mask(log.index % 5 == 0, log["Heater"].str.upper() + ". ")
    ),
}


@pytest.mark.parametrize("habit", KEPT_AS)
def test_a_log_as_people_keep_it_gives_the_same_transitions(small, habit):
    assert transitions(read_log(KEPT_AS[habit](small), None, COLUMNS)) == transitions(read_log(small, None, COLUMNS))


@given(st.sets(st.integers(0, 4 * HOURS - 1), max_size=20))
def test_no_transition_crosses_a_gap(small, lost):
    whole, log = read_log(small, None, COLUMNS), read_log(small.drop(index=list(lost)), None, COLUMNS)
    is_whole = np.array([row not in lost and row + 1 not in lost for row in range(len(small))])
    assert transitions(log) == transitions(whole.rows(is_whole))


def test_a_count_of_steps_that_begins_again_marks_the_episodes(small):
    counted = small.assign(Clock=small["Clock"].dt.hour)
    log = read_log(counted, None, {role: names for role, names in COLUMNS.items() if role != "episode"})
    assert transitions(log) == transitions(read_log(small, None, COLUMNS))


def test_a_last_row_may_hold_only_the_final_observation():
    rows = [(1, 0, 1, 5, None), (1, 1, 0, 6, None), (1, 2, None, None, None), (2, 0, 1, 7, 1)]
    frame = pd.DataFrame(rows, columns=["episode", "obs", "action", "reward", "terminated"]).fillna({"terminated": 0})
    assert transitions(read_log(frame, None)) == [[0, 1, 5, 1, 0], [1, 0, 6, 2, 0], [0, 1, 7, 0, 1]]


def changed(log, column, value, row=5):
    log = log.astype({column: object})
    log.loc[row, column] = value
    return written(log)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda log: changed(log, "Temp", None), "row 7, Temp is empty"),
        (lambda log: changed(log, "Heater", None), "row 7, Heater is empty"),
        (lambda log: changed(log, "Temp", "broken"), "row 7, Temp is broken"),
        (lambda log: changed(log, "Day", None), "row 7, Day is empty"),
        (lambda log: changed(log, "Clock", "noon"), "row 7, Clock is noon"),
        (lambda log: changed(log, "Clock", log["Clock"][4]), "Row 6 and row 7 have the same episode and time"),
        (lambda log: written(log, date_format="%d/%m/%Y %H:%M"), "day or the month first"),
        (
            lambda log: written(log.rename(columns={"Profit": "Profits"})),
            "Unknown column 'Profit'. Did you mean Profits",
        ),
        (lambda log: written(log, log.drop(columns="Tariff")), "part1.csv: Unknown column 'Tariff'"),
        (lambda _: "minari:no/such-v0", "minari download no/such-v0"),
    ],
)
def test_a_fault_is_named(small, source, message):
    with pytest.raises(InputError, match=message):
        read_log(source(small), None, COLUMNS)


def test_a_minari_dataset_is_read_with_its_spaces(monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    seen = np.arange(8, dtype=np.float32).reshape(4, 2)
    episodes = [
        EpisodeBuffer(
            id=number,
            observations=seen + number,
            actions=np.array([0, 1, 1]),
            rewards=[1.0, 2.0, 3.0],
            terminations=[False, False, bool(number)],
            truncations=[False, False, not number],
            infos={},
        )
        for number in range(2)
    ]
    spaces = {"observation_space": gym.spaces.Box(0, 9, (2,)), "action_space": gym.spaces.Discrete(3)}
    with pytest.warns(UserWarning):
        minari.create_dataset_from_buffers("own/tiny-v0", episodes, data_format="arrow", **spaces)
    log = read_log("minari:own/tiny-v0", None)
    assert transitions(log)[2::3] == [[4, 5, 1, 3, 6, 7, 0], [5, 6, 1, 3, 7, 8, 1]] and log.action_space.high == [2]


def test_bc_on_the_best_episodes_follows_the_better_operator():
    log = pd.concat([plant(too_warm, 70), plant(good, 30, seed=2).eval("Day = Day + 100")])
    everyone, best = (
        as_rule(advisor.train(Design("bc", "mlp", {"best_share": share}), transitions=log, columns=COLUMNS))
        for share in (1, 0.25)
    )
    assert earned(best) > earned(good) - 1 and earned(everyone) < earned(good) - 10


@pytest.mark.parametrize("is_number", [False, True])
def test_iql_learns_from_the_operators_slips(is_number):
    log = plant(too_warm, 200, 0.5)
    if is_number:
        log["Heater"] = log["Heater"].map(HEAT) + np.random.default_rng(0).uniform(-0.01, 0.01, len(log))
    rule = as_rule(advisor.train(Design("iql", "mlp", {"beta": 10, "gamma": 0.9}), transitions=log, columns=COLUMNS))
    named = (lambda *seen: list(HEAT)[round(rule(*seen)[0])]) if is_number else rule
    assert earned(named) > 0.75 * earned(good) + 0.25 * earned(too_warm) > earned(too_warm) + 20


@pytest.mark.parametrize("more", [{}, {"probability": ["Chance"]}])
def test_the_estimate_is_near_the_true_return_for_a_better_and_a_worse_policy(more):
    log = plant(lambda temp, tariff: good(temp - 0.5, tariff), 400, 0.3)
    for rule in (good, lambda temp, tariff: good(temp - 1, tariff)):
        policy = advisor.train(Design("bc", "mlp"), transitions=plant(rule, 60, 0.1, 3), columns=COLUMNS)
        estimate, truth = (
            advisor.evaluate(policy, transitions=log, columns=COLUMNS | more),
            earned(as_rule(policy), 600),
        )
        assert estimate.ci95[0] < truth < estimate.ci95[1]
        assert abs(estimate.mean_return - truth) < 0.6 * abs(estimate.logged_return - truth)
        assert estimate.logged_return == pytest.approx(log["Profit"].sum() / 400)


def test_with_probabilities_a_short_task_gets_the_doubly_robust_estimate():
    rng = np.random.default_rng(0)
    seen, taken = rng.integers(2, size=4000), (rng.random(4000) < 0.8).astype(int)
    log = pd.DataFrame({"obs": seen, "action": taken, "reward": 1.0 * (seen == taken) + rng.normal(size=4000) / 4})
    log = log.assign(terminated=True, episode=range(4000), probability=np.where(taken, 0.8, 0.2))
    estimate = advisor.evaluate(advisor.train(Design("iql", "mlp", {"beta": 10}), transitions=log), transitions=log)
    assert estimate.method == "doubly-robust" and estimate.mean_return == pytest.approx(1, abs=0.03)


def test_recommend_improves_on_a_log_and_says_by_how_much(ready_store):
    (path,) = written(log := plant(too_warm, 300, 0.5))
    data = command_json("recommend", "--transitions", path, *OPTIONS, "--budget", "20s", "--out", "run")
    policy, estimate = advisor.load(data["policy"]), data["estimate"]
    truth = earned(as_rule(policy))
    assert estimate["logged_return"] == pytest.approx(log["Profit"].sum() / 300)
    assert truth > estimate["logged_return"] + 25 and estimate["ci95"][0] < truth < estimate["ci95"][1]
    assert data["run_id"] and len(Path("run/trials.jsonl").read_text().splitlines()) == data["trials"] > 1
    assert data["log"]["action_variety"] == pytest.approx(1 / 3, abs=0.05) and data["findings"] == []
    assert "plot-estimates" in Path("run/report.html").read_text() and json.loads(Path("run/result.json").read_text())
    command("train", "run/design.yaml", "--out", "again")
    if policy.design.approximator == "mlp":  # a batch learner may have been stopped by the clock
        np.testing.assert_array_equal(advisor.load("again/policy.npz").actor.model.weights, policy.actor.model.weights)
    again = command_json("evaluate", data["policy"], "--transitions", path)
    assert again["ci95"][0] < truth < again["ci95"][1]
    assert set(policy.predict(log[:50])[0]) <= set(HEAT)
    with pytest.raises(InputError, match="category of Tariff: 'night'"):
        policy.predict([20.0, "night"])


def test_an_operator_who_never_varied_supports_no_other_actions():
    result = advisor.autotune(transitions=plant(too_warm, 100), columns=COLUMNS, budget=5, track=False)
    assert earned(as_rule(result.policy)) > earned(too_warm) - 2 and result.log["action_variety"] < 0.05
    stranger = advisor.train(Design("bc", "mlp"), transitions=plant(lambda *_: "high", 5, 0.1), columns=COLUMNS)
    assert advisor.evaluate(stranger, transitions=plant(too_warm, 100)).unsupported > 0.4


def test_what_the_operator_saw_and_the_observation_lacks_is_named():
    rng = np.random.default_rng(0)
    guests = np.repeat(rng.integers(2, size=600), 10)
    log = pd.DataFrame({"episode": np.arange(6000) // 100, "obs": rng.normal(size=6000), "action": guests})
    log = log.assign(reward=guests + rng.normal(size=6000), guests=guests, weather=rng.normal(size=6000))
    result = advisor.autotune(transitions=log, budget=5, track=False)
    assert [finding.subject for finding in result.findings] == ["guests", "history"] and result.design.learner == "bc"


@pytest.mark.parametrize("design", [Design("iql", "mlp"), Design("fitted-q", "trees", {"iterations": 3})], ids=str)
def test_a_mask_is_honoured(design):
    rng = np.random.default_rng(0)
    may_sell = rng.random(600) < 0.5
    sells = may_sell & (rng.random(600) < 0.7)
    log = pd.DataFrame({"episode": np.arange(600) // 10, "obs": rng.normal(size=600), "reward": 1.0 * sells})
    log = log.assign(action=np.where(sells, "sell", "hold"), can_sell=may_sell, can_hold=True)
    policy = advisor.train(design, transitions=log, columns={"mask": "can_sell,can_hold"})
    assert [policy.predict([0.0], action_masks=mask)[0] for mask in ([1, 1], [1, 0])] == ["sell", "hold"]


def test_what_needs_an_environment_or_a_log_is_refused(small):
    (path,) = written(small)
    assert "learns only from a log" in refusal("recommend", "--env", "CartPole", "--learner", "iql")
    assert "learns only from a log" in refusal("train", "--env", "CartPole", "--learner", "bc", "--approximator", "mlp")
    assert "only by acting" in refusal("recommend", "--transitions", path, *OPTIONS, "--learner", "ppo")
    assert "takes no limits" in refusal("recommend", "--transitions", path, *OPTIONS, "--limit", "a<=1")
    assert "takes no target_return" in refusal("recommend", "--transitions", path, *OPTIONS, "--target-return", "0")
    assert "at least 100" in refusal("recommend", "--transitions", path, *OPTIONS)
    assert "--column observation=NAME" in refusal("recommend", "--transitions", path)
    assert "Name an environment" in refusal("recommend")


@pytest.mark.parametrize("states", [["cold", "warm"], [0, 1], [0.5, 1.5]])
def test_a_single_input_may_be_given_in_any_form(states):
    log = pd.DataFrame({"obs": states * 60, "action": ["on", "off"] * 60, "reward": 1.0, "episode": 0})
    policy = advisor.train(Design("bc", "mlp"), transitions=log)
    assert [policy.predict(seen)[0] for seen in (states[0], {"obs": states[1]}, log.iloc[0])] == ["on", "off", "on"]
    assert policy.predict(log[:3])[0].tolist() == ["on", "off", "on"]
