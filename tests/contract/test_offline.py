from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import advisor
from advisor import Design, InputError
from advisor.data.reading import read_log
from tests.support import command, command_json, refusal

DESIGN = Design("fitted-q", "trees", {"iterations": 5, "n_estimators": 2})


def random_log(name, steps):
    env, rows, over, ahead = gym.make(name), [], True, None
    env.reset(seed=0), env.action_space.seed(0)
    for _ in range(steps):
        here = env.reset()[0] if over else ahead
        action = env.action_space.sample()
        ahead, reward, terminated, truncated, _ = env.step(action)
        over = terminated or truncated
        parts = {"obs": here, "action": action, "reward": reward, "next_obs": ahead, "terminated": terminated}
        rows.append(
            {
                f"{key}_{i}" if np.ndim(value) else key: x
                for key, value in parts.items()
                for i, x in enumerate(np.ravel(value).tolist())
            }
        )
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def log():
    return random_log("CartPole-v1", 300)


def weights(transitions, env=None):
    return advisor.train(DESIGN, env, transitions=transitions).actor.model.weights


def test_the_command_learns_from_a_log_and_scores_only_with_an_environment():
    random_log("CartPole-v1", 5000).to_csv("log.csv", index=False)
    scored = command_json("train", "--transitions", "log.csv", "--env", "CartPole", "--out", "scored")
    assert scored["mean_return"] > 100 and scored["env_steps"] == 0
    alone = command_json("train", "--transitions", "log.csv", "--out", "alone")
    assert alone["mean_return"] is None and "no score" in alone["notes"][-1]
    assert advisor.evaluate(alone["policy"], "CartPole", episodes=20).mean_return > 100
    assert "no score" in command("train", "alone/design.yaml", "--out", "again").stdout
    np.testing.assert_array_equal(
        *(advisor.load(f"{run}/policy.npz").actor.model.weights for run in ("alone", "again"))
    )
    assert "learns only by acting" in refusal("train", "--transitions", "log.csv", "--learner", "sarsa")


@pytest.mark.parametrize(
    ("name", "steps", "design", "good"),
    [
        ("FrozenLake-v1", 30_000, ("value-iteration", "table"), 0.6),
        ("FrozenLake-v1", 30_000, ("lspi", "table"), 0.5),
        ("Pendulum-v1", 8000, ("fitted-q", "mlp"), -600),
    ],
)
def test_random_play_teaches_a_good_policy(name, steps, design, good):
    policy = advisor.train(Design(*design), name, transitions=random_log(name, steps))
    assert advisor.evaluate(policy, name, episodes=2000 if "Lake" in name else 100).mean_return > good


def test_an_action_that_the_log_lacks_is_never_taken():
    log = random_log("MountainCar-v0", 2000).query("action != 1")
    result = advisor.run_trial(Design("fitted-q", "tiles"), "MountainCar", transitions=log)
    result.policy.save("policy.npz")
    assert set(advisor.load("policy.npz").predict(log[["obs_0", "obs_1"]].to_numpy())[0]) == {0, 2}


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def packed(log, printed):
    cells = {name: list(map(printed, log.filter(regex=f"^{name}").to_numpy())) for name in ("obs", "next_obs")}
    return log[["action", "reward", "terminated"]].assign(**cells)


def exactly(row):
    return np.array2string(row, floatmode="unique", max_line_width=50)


SAVED_AS = {
    "decimal commas": lambda log: csv(log, sep=";", decimal=",").encode(),
    "decimal commas in quotes": lambda log: csv(log, decimal=",").encode(),
    "tabs in UTF-16": lambda log: csv(log.assign(note="größe"), sep="\t", lineterminator="\r\n").encode("utf-16"),
    "a sep line": lambda log: ("sep=;\n" + csv(log, sep=";", quoting=1)).encode("utf-8-sig"),
    "a title": lambda log: ('Rewards, of the "old rule\nstate,reward\n\n' + csv(log)).encode(),
    "a typographic minus": lambda log: csv(log).replace(",-", ",−").encode(),
    "yes and no": lambda log: csv(log).replace("True", "Yes").replace("False", "no").encode(),
    "NumPy's arrays": lambda log: csv(packed(log, exactly)).encode(),
    "Python's lists": lambda log: csv(packed(log, lambda row: str(list(row))), sep=";").encode(),
    "tensors": lambda log: csv(packed(log, lambda row: f"tensor({row.tolist()}, dtype=torch.float64)")).encode(),
    "columns reversed": lambda log: csv(log.iloc[:, ::-1]).encode(),
    "other names": lambda log: csv(
        log.rename(columns=lambda name: f" {name.replace('obs', 'observation').replace('_', ' ').upper()} ")
    ).encode(),
    "counted from 1": lambda log: csv(
        log.rename(columns=lambda name: name[:-1] + str(int(name[-1]) + 1) if "obs" in name else name)
    ).encode(),
    "flags as numbers": lambda log: csv(log.astype({"terminated": int, "action": float})).encode(),
    "flags mixed": lambda log: csv(log).replace("True", "TRUE", 3).replace("False", "0", 5).encode(),
    "blank rows": lambda log: ("\n" + csv(log).replace("\n", "\n\n,,,,,,,,,,\n", 2) + "\n \n").encode(),
    "a spreadsheet's": lambda log: csv(log, lineterminator="\r\n", quoting=1).encode("utf-8-sig"),
    "spaces": lambda log: csv(log).replace(",", " , ").encode(),
    "other columns": lambda log: log.assign(note="café", truncated=False).to_csv().encode("cp1252"),
}


@pytest.mark.parametrize("habit", SAVED_AS)
def test_a_log_as_people_save_it_gives_the_same_policy(log, habit):
    Path("log.csv").write_bytes(SAVED_AS[habit](log))
    np.testing.assert_array_equal(weights("log.csv"), weights(log))


def test_a_spreadsheet_gives_the_same_policy_unless_two_sheets_hold_a_log(log):
    log = log.round(6)
    with pd.ExcelWriter("log.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="About")
        log.to_excel(book, sheet_name="Steps", startrow=2, startcol=1, index=False)
    np.testing.assert_array_equal(weights("log.xlsx"), weights(log))
    with pd.ExcelWriter("log.xlsx", mode="a") as book:
        log.to_excel(book, sheet_name="More")
    with pytest.raises(InputError, match="sheets Steps and More"):
        weights("log.xlsx")


@pytest.mark.parametrize("pack", [lambda log: log, lambda log: packed(log, exactly)])
def test_the_observation_after_a_termination_may_be_empty(log, pack):
    clean, blank = log.copy(), pack(log).copy()
    clean.loc[log["terminated"], log.filter(regex="^next").columns] = log[log["terminated"]].filter(regex="^obs").values
    blank.loc[log["terminated"], blank.filter(regex="^next").columns] = None
    Path("log.csv").write_text(csv(blank))
    np.testing.assert_array_equal(weights("log.csv"), weights(clean))


@pytest.mark.parametrize("reward", ["1,250.5", "1.250,5", "1\u00a0250,5", "1'250.5"])
def test_thousands_may_be_grouped_where_a_decimal_sign_shows_it(reward):
    Path("log.csv").write_text(f"obs;action;reward;next_obs;terminated\n0;0;{reward};0;1\n")
    assert read_log("log.csv", None).rewards == [1250.5]


def test_parquet_may_hold_an_observation_in_one_column(log):
    for frame in (log, packed(log, list)):
        frame.to_parquet("log.parquet")
        np.testing.assert_array_equal(weights("log.parquet"), weights(log))


def with_cell(log, column, value):
    changed = log.astype(object)
    changed.loc[5, column] = value
    return csv(changed).replace("\n", "\n\n", 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lambda log: csv(log.drop(columns="reward")), "column reward is missing"),
        (lambda log: csv(log.drop(columns="obs_2")), "column obs_2 is missing"),
        (lambda log: csv(log.drop(columns="next_obs_3")), "column next_obs_3 is missing"),
        (lambda log: csv(log.drop(columns=["obs_3", "next_obs_3"])), "3 numbers for obs, and the environment 4"),
        (lambda log: csv(log.rename(columns={"terminated": "done"})), "If done is never set by a time limit"),
        (lambda log: csv(log.assign(Reward=0)), "reward and Reward hold the same"),
        (lambda log: with_cell(log, "obs_1", None), "row 8, obs_1 is empty"),
        (lambda log: with_cell(log, "reward", "1,5"), "row 8, reward is 1,5"),
        (lambda log: with_cell(log, "reward", "inf"), "row 8, reward is inf"),
        (lambda log: with_cell(log, "action", 2), "row 8, action is 2, but the actions are Discrete"),
        (lambda log: with_cell(log, "action", 0.5), "row 8, action is 0.5"),
        (lambda log: with_cell(log, "terminated", 2), "row 8, terminated is 2"),
        (lambda log: csv(log.assign(reward="(1.5)")), r"row 2, reward is \(1.5\)"),
        (lambda log: csv(log, sep=" "), "Put commas, semicolons or tabs"),
        (lambda log: "title\n\n" + with_cell(log, "action", "left"), "row 10, action is left, but a name does not say"),
        (lambda log: with_cell(log.assign(terminated=0), "next_obs_1", None), "row 8, next_obs_1 is empty"),
        (lambda log: csv((log * 0).assign(reward="1,250"), sep="\t"), "1,250, but .* may group thousands"),
        (lambda log: csv(packed(log, lambda _: "[0.1 ... 0.4]")), "shortened"),
        (lambda log: csv(log)[:-30], "row 301"),
        (lambda log: csv(log[:0]), "no rows"),
        (lambda _: "", "not a readable"),
    ],
)
def test_a_fault_is_named_with_its_row(log, text, message):
    Path("log.csv").write_text(text(log))
    with pytest.raises(InputError, match=f"log.csv: .*{message}"):
        weights("log.csv", "CartPole")


@pytest.mark.parametrize("prices", [(500, 1000, 2000, 5000), (0.99, 4.49, 19.99, 1234.56)])
def test_the_policy_asks_for_the_best_logged_price(prices):
    log = pd.DataFrame({"obs": 0, "action": prices, "reward": [0, 0, 10, -5], "next_obs": 0, "terminated": 1})
    advisor.train(Design("value-iteration", "table"), transitions=log).save("policy.npz")
    assert advisor.load("policy.npz").predict(0)[0] == [prices[2]]


@pytest.mark.parametrize(
    ("name", "design"),
    [
        ("Pendulum-v1", Design("fitted-q", "tiles", {"iterations": 5})),
        ("Blackjack-v1", Design("fitted-q", "mlp", {"iterations": 2})),
        ("FrozenLake-v1", Design("lspi", "linear")),
        ("MountainCar-v0", DESIGN),
    ],
)
def test_an_environment_changes_nothing_of_the_fit_and_every_action_was_logged(name, design):
    log = random_log(name, 300)
    alone, lent = (advisor.train(design, env, transitions=log) for env in (None, name))
    np.testing.assert_array_equal(alone.actor.model.weights, lent.actor.model.weights)
    for row in log.filter(regex="^obs").to_numpy()[:50]:
        action = lent.predict(row)[0]
        assert action == alone.predict(row)[0] and np.isin(action, log.filter(regex="^action")).all()
    assert advisor.evaluate(lent, name, episodes=50).episodes == 50  # which meets states that the log lacks


def test_named_columns_are_part_of_the_observation(log):
    named = log.rename(columns=lambda name: name.replace("obs_3", "obs_speed")).assign(action_prob=0.5, state_name="a")
    np.testing.assert_array_equal(weights(named), weights(log))
    with pytest.raises(InputError, match="next_obs_speed is missing"):
        weights(named.drop(columns="next_obs_speed"))


@pytest.mark.parametrize("place", [0, 11])
@pytest.mark.parametrize("rows", [(3, 4), (3, 90)])
def test_a_stray_quote_is_named_and_a_note_of_two_lines_is_not(log, place, rows):
    noted = log.copy()
    noted.insert(place, "note", ["DITTO" if row in rows else "so, then,\nall is well" for row in range(len(log))])
    Path("log.csv").write_text(csv(noted))
    np.testing.assert_array_equal(weights("log.csv"), weights(log))
    Path("log.csv").write_text(csv(noted.replace("so, then,\nall is well", "ok")).replace("DITTO", '"'))
    with pytest.raises(InputError, match="row 5, a quote"):
        weights("log.csv")


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zip"])
def test_a_compressed_log_that_is_cut_short_is_named(log, ending):
    log.to_csv(path := Path(f"log.csv.{ending}"), index=False)
    np.testing.assert_array_equal(weights(path), weights(log))
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="cut short"):
        weights(path)


@given(st.data())
def test_any_bytes_in_a_log_are_read_or_refused(log, data):
    whole = csv(log[:6].round(2)).encode()
    at, signs = (
        data.draw(st.integers(0, len(whole))),
        st.sampled_from([b'"', b",", b"\n", b"\0", b"e999", b"[", b"\xff"]),
    )
    Path("log.csv").write_bytes(whole[:at] + data.draw(signs | st.binary(max_size=3)) + whole[at:])
    with suppress(InputError):
        assert len(read_log("log.csv", None).rewards) == 6
