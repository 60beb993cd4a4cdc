import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import advisor
from docs.tables import DOCS, refreshed
from metafeatures import FEATURES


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


def test_the_references_examples_run():
    names = {}
    exec(blocks("reference.md", "python")[0], names)
    assert names["action"] in (0, 1, 2)
    Path("design.yaml").write_text(blocks("reference.md", "yaml")[0])
    assert advisor.train("design.yaml").design.params["alpha"] == 0.1


def test_the_examples_of_stability_and_logs_run():
    names = {}
    exec(blocks("stability.md", "python")[0], names)
    assert names["result"].stability == "diverged" and names["values"](14) > names["values"](0)
    Path("log.csv").write_text(blocks("logs.md", "csv")[0])
    assert advisor.train(advisor.Design("fitted-q", "knn"), transitions="log.csv").predict([0.49, 0.02])[0] == 0


@pytest.mark.parametrize("path", sorted(DOCS.parent.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_the_notebook_runs_and_shows_a_plot(path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in data or "<img" in data.get("text/html", "") for data in shown)
