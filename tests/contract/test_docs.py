import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
from typer.main import get_command

import advisor
from advisor.approximators import APPROXIMATORS
from advisor.cli import app
from docs.tables import DOCS, refreshed
from metafeatures import FEATURES
from tests.user_envs import _Homing

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", sorted(DOCS.glob("*.md")), ids=lambda page: page.name)
def test_generated_tables_are_current(page):
    """If this fails, run `python docs/tables.py`."""
    text = page.read_text(encoding="utf-8")
    assert refreshed(text) == text


def test_every_feature_is_defined():
    text = (DOCS / "metafeatures.md").read_text(encoding="utf-8")
    assert not [name for name in FEATURES if f"`{name}`" not in text]


def test_the_references_examples_run(ready_store):
    names = {}
    exec(blocks("api.md", "python")[0], names)
    assert names["action"] in (0, 1, 2)
    Path("design.yaml").write_text(blocks("files.md", "yaml")[0])
    assert advisor.train("design.yaml").design.params["alpha"] == 0.1


def test_the_examples_of_stability_and_logs_run():
    names = {}
    exec(blocks("stability.md", "python")[0], names)
    assert names["result"].stability == "diverged" and names["values"](14) > names["values"](0)
    Path("log.csv").write_text(blocks("logs.md", "csv")[0])
    assert advisor.train(advisor.Design("fitted-q", "knn"), transitions="log.csv").predict([0.49, 0.02])[0] == 0


def test_the_examples_of_the_suite_and_of_extending_run(monkeypatch):
    names = {}
    exec(blocks("benchmark.md", "python")[0], names)
    assert names["env"].action_space.shape == (4,)
    Path("squares.py").write_text(blocks("extending.md", "python")[0])
    monkeypatch.syspath_prepend(".")
    monkeypatch.setitem(APPROXIMATORS, "squares", import_module("squares").SQUARES)
    policy = advisor.train(advisor.Design("sarsa", "squares", {"gamma": 0.9}), "advisor/LinearQuadratic", steps=5000)
    assert len(policy.actor.model.weights) == 3 * (1 + 2 * 4)


def test_the_readmes_python_runs(ready_store):
    names = {"Shop": _Homing, "observation": _Homing().reset(seed=0)[0]}
    exec(blocks("../README.md", "python")[0].replace("60s", "2s"), names)
    assert _Homing().action_space.contains(names["action"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_every_link_leads_somewhere(page):
    for line in re.findall(r"^advisor [^>|#\n]*", "".join(blocks(page, "console")), re.MULTILINE):
        _, name, *arguments = shlex.split(line)
        get_command(app).commands[name].make_context(name, arguments)
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor
