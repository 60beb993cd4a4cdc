"""The report and the MLflow UI, in a real browser that may reach only loopback."""

import html
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

import advisor
from advisor.tracking.store import Store
from tests.processes import BIN, free_port, is_alive, kill_family, mlflow_server, serving, until
from tests.support import command, refusal

NAME = "<script>window.ran=1</script><img src=x onerror=window.ran=1>$^$*[a](b)*"
PLOTS = {"policy", "race", "curves", "sensitivity", "stability", "neighbours", "episodes", "actions"}


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1900, "height": 1200})
        page.route(lambda url: not url.startswith(("http://127.0.0.1:", "file:")), lambda route: route.abort())
        expect.set_options(timeout=60_000)
        yield page


def tuned(**options):
    def car():
        return gym.make("advisor/MountainCar-v0")

    car.__name__ = NAME
    return advisor.autotune(
        car, steps=40_000_000, max_episode_steps=200, learner="sarsa", approximator="tiles", **options
    )


def assert_acts_alike(result, observations):
    import mlflow

    mlflow.set_tracking_uri(result.tracking_uri)
    try:
        model = mlflow.pyfunc.load_model(f"runs:/{result.run_id}/policy")
        files = Path(mlflow.artifacts.download_artifacts(f"models:/{model.model_id}", dst_path="model")).rglob("*")
    finally:
        mlflow.set_tracking_uri(None)
    assert not [file for file in files if file.suffix == ".pkl"]
    expected, state = [], None
    for observation in observations:
        action, state = result.policy.predict(observation, state)
        expected.append(action)
    assert len(set(expected)) > 1
    assert list(model.predict(observations)) == list(model.predict(pd.DataFrame(observations))) == expected


def test_a_search_can_be_reviewed_in_its_report_and_in_mlflow(page, ready_store):
    result, asked = tuned(out="out"), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(report := Path("out/report.html").resolve().as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [report]
    assert page.inner_text("h1") == f"{NAME} (max_episode_steps=200)" and page.evaluate("window.ran") is None
    drawn = page.eval_on_selector_all("img", "all => all.filter(img => img.naturalWidth > 400).map(img => img.id)")
    assert set(drawn) == {f"plot-{name}" for name in PLOTS}
    assert_its_code_plays_an_episode(page.inner_text("pre"))
    assert_fits_a_phone(page)
    advisor.autotune("Taxi", steps=20_000, learner="q-learning", approximator="table", workers=1)
    assert_trials_last_as_measured(result)
    assert_acts_alike(result, np.random.default_rng(0).uniform([-1, -0.05], [0.5, 0.05], (50, 2)))

    command_line, lean = [BIN / "advisor", "ui", "--port", str(free_port())], os.environ | {"PATH": str(BIN)}
    ui = subprocess.Popen(command_line, stdout=subprocess.PIPE, text=True, env=lean)
    try:
        of_taxi, taxis_trials, _, latest, trials, charts = (ui.stdout.readline().split()[-1] for _ in range(6))
        family = psutil.Process(ui.pid).children(recursive=True)
        listening = [each.laddr.ip for member in family for each in member.net_connections() if each.status == "LISTEN"]
        assert set(listening) == {"127.0.0.1"}
        page.goto(of_taxi)
        expect(
            page.get_by_role("heading", name=re.compile(r"Taxi-v\d: q-learning \+ table, return "))
        ).to_be_in_viewport()
        page.get_by_role("link", name="Runs").last.click()
        expect(page.get_by_text("matching runs")).to_be_visible()
        assert "Judges" not in page.inner_text("body")
        page.goto(taxis_trials)
        expect(page.locator('[row-index="0"]').first).to_contain_text("★ winner Taxi")
        page.goto("about:blank")
        page.goto(latest)
        expect(page.get_by_text(f"Task: {NAME}")).to_be_attached()
        page.goto(latest.replace("?", "/artifacts/plots/race.svg?"))
        expect(page.get_by_role("img", name="plots/race.svg")).to_be_visible()
        page.goto(trials)
        expect(page.get_by_text(f"{len(result.records)} matching runs")).to_be_visible()
        best = max(result.records, key=lambda record: record["score"] or -np.inf)
        expect(page.locator('[row-index="0"]').first).to_contain_text(f"{best['number']:03} sarsa + tiles")
        expect(page.get_by_text("★ winner")).to_contain_text(f"{result.winner:03} sarsa + tiles")
        page.goto(charts)
        expect(page.locator(".parcoords .dimension")).to_have_text(
            list(map(re.compile, ["alpha", "lambda", "eps", "score"]))
        )
        assert page.evaluate("window.ran") is None
        ui.terminate()
        assert ui.wait(60) == 0 and until(lambda: not any(map(is_alive, family)), 30)
    finally:
        kill_family(ui)


def assert_trials_last_as_measured(result):
    from mlflow import MlflowClient

    client = MlflowClient(result.tracking_uri)
    for run in client.search_runs(["1"], f"tags.mlflow.parentRunId = '{result.run_id}'"):
        assert run.info.end_time - run.info.start_time == round(1000 * run.data.metrics["train_seconds"])


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.click("summary")
    too_wide = (
        "all => all.filter(e => e.getBoundingClientRect().right > 391 || e.scrollWidth > e.clientWidth + 1).length"
    )
    assert page.eval_on_selector_all("body *", too_wide) == 0
    assert min(page.eval_on_selector_all("img", "all => all.map(img => img.width / img.naturalWidth)")) > 0.8
    page.set_viewport_size({"width": 1900, "height": 1200})


def assert_its_code_plays_an_episode(code):
    names = {"env": gym.make("MountainCar-v0")}
    exec(code.replace("policy.npz", "out/policy.npz"), names)
    assert names["terminated"]


SHOP = """
import gymnasium as gym

class Shop(gym.Env):
    observation_space, action_space = gym.spaces.Dict(stock=gym.spaces.Discrete(5)), gym.spaces.Discrete(3)

    def __init__(self, price):
        self.price = price

    def reset(self, *, seed=None, options=None):
        self.stock = options["stock"]
        return {"stock": self.stock}, {}

    def legal_actions(self):
        return [True, self.stock > 0, False]

    def step(self, action):
        assert self.legal_actions()[action]
        self.stock = self.stock - 1 if action else min(self.stock + 1, 4)
        return {"stock": self.stock}, self.price * action, False, False, {}
"""
LOG = pd.DataFrame({"episode": np.arange(200) // 5, "state_of_day": ["a", "b"] * 100, "action": "go", "reward": 1.0})
KINDS_OF_POLICY = {
    "masked": {"env": "Taxi", "learner": "q-learning"},
    "recurrent": {"env": "advisor/Recall", "learner": "ppo", "approximator": "recurrent"},
    "continuous": {"env": "Pendulum", "learner": "policy-search", "params": {"action_repeat": 2}},
    "the user's own": {
        **{"env": "own_shop.py:Shop", "env_kwargs": {"price": 2}, "reset_options": {"stock": 0}},
        **{"max_episode_steps": 20, "learner": "sarsa"},
    },
}


@pytest.mark.parametrize("kind", [*KINDS_OF_POLICY, "from a log"])
def test_the_code_and_the_commands_in_a_report_run(kind, monkeypatch):
    Path("own_shop.py").write_text(SHOP)
    options = (
        KINDS_OF_POLICY[kind] | {"steps": 12_000}
        if kind in KINDS_OF_POLICY
        else {"transitions": "log.csv", "budget": 2}
    )
    LOG.to_csv("log.csv")
    advisor.autotune(**options, workers=1, track=False, out="out")
    monkeypatch.chdir("out")
    report = Path("report.html").read_text()
    exec(html.unescape(re.search(r'<pre id="use">(.*?)</pre>', report, re.DOTALL)[1]), names := {})
    assert names["action"] == "go" if kind == "from a log" else names["env"].action_space.contains(names["action"])
    for line in re.findall(r"<code>advisor (.*?)</code>", report):
        command(*shlex.split(html.unescape(line)))


def test_the_service_has_a_page_on_which_to_try_a_request(page):
    with serving("advisor", "serve", "--port", port := free_port()):
        until(lambda: Store(f"http://127.0.0.1:{port}").answers())
        page.goto(f"http://127.0.0.1:{port}/docs")
        section = page.locator("section", has_text="POST /v1/rankings")
        section.get_by_role("button").click()
        expect(section.get_by_role("status")).to_contain_text(re.compile(r'^200\s+{\s+"ranking"'))
        section.get_by_role("textbox").fill("{}")
        section.get_by_role("button").click()
        expect(section.get_by_role("status")).to_contain_text("profile: Field required")


def test_a_tracking_server_gets_the_model_and_the_report(monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_TRACKING_URI", address := f"http://127.0.0.1:{(port := free_port())}")
    with mlflow_server(port):
        with monkeypatch.context() as proxied:
            for name in ("no_proxy", "NO_PROXY"):
                proxied.delenv(name, raising=False)
            proxied.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
            result = advisor.autotune(
                "CartPole", steps=100_000, learner="sarsa", approximator="tiles", params={"history": 2}
            )
        assert "report.html" in {file.path for file in MlflowClient(address).list_artifacts(result.run_id)}
        assert f"{address}/#/experiments/1/runs/{result.run_id}" in command("ui").stdout
        assert_acts_alike(result, np.random.default_rng(0).uniform(-0.2, 0.2, (50, 4)))


def test_the_ui_says_when_there_is_nothing_to_show():
    assert "Run `advisor recommend`" in refusal("ui") and not list(Path().iterdir())


def test_a_notebook_gets_tables_and_plots_in_which_names_stay_text():
    result = advisor.autotune("advisor/PuddleWorld", steps=60_000, learner="actor-critic", workers=1, track=False)
    result.label = NAME
    assert "<script>" not in (shown := result._repr_html_()) and "&lt;script&gt;" in shown
    assert b"Return still to come" in result.plots["policy"] and 'id="plot-race"' in shown
    assert "<td>controllability</td>" in result.profile._repr_html_()
    assert "<td>actor-critic + tiles</td>" in result.ranking._repr_html_()


def test_the_trail_of_a_score_gives_the_return_still_to_come():
    policy = advisor.train(advisor.Design("sarsa", "tiles"), "MountainCar", steps=200_000)
    score = advisor.evaluate(policy, "MountainCar", episodes=2)
    assert [row[2] for row in score.trail] == [float(left) for total in score.returns for left in range(int(total), 0)]
