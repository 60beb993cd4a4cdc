import nbformat
import pytest
from nbclient import NotebookClient

from docs.tables import DOCS
from tests.support import command


@pytest.mark.parametrize(("typed", "completed"), [("advisor rec", "recommend"), ("advisor train --lear", "--learner")])
def test_the_shell_completes(monkeypatch, typed, completed):
    for name, value in {
        "_ADVISOR_COMPLETE": "complete_bash",
        "COMP_WORDS": typed,
        "COMP_CWORD": typed.count(" "),
    }.items():
        monkeypatch.setenv(name, str(value))
    assert command().stdout.split() == [completed]


@pytest.mark.parametrize("path", sorted(DOCS.parent.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_the_notebook_runs_and_shows_a_plot(path, ready_store):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in data or "<img" in data.get("text/html", "") for data in shown)
