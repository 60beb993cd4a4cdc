"""The shipped curves are seeded, so replaying their start shows a change of behaviour that raised no `revision`."""

from functools import cache

import numpy as np
import pytest

from advisor.study import runs
from advisor.study.designs import contenders
from advisor.study.filling import design_row
from advisor.study.tasks import suite_tasks, task_name
from advisor.trials.task import Bench
from knowledge_base import SHIPPED, Records

POINTS = 5
# Rounding differs between processors and may send one run another way. A real change shows on every task.
TASKS = [
    "advisor/QueueAdmission-v0",
    "advisor/Pricing-v0",
    "advisor/MachineReplacement-v0 machines=1",
    "advisor/Fishery-v0 species=1",
    "advisor/Reservoirs-v0 dams=1",
    "advisor/DrugDosing-v0",
]
ONE_OF_EACH_PAIR = {each.design.pair: each for each in reversed(contenders())}


@cache
def opened(name):
    bench = Bench(next(source for source in suite_tasks() if task_name(source) == name))
    return bench, runs.measure_task(bench)[0]


@cache
def first_seed():
    return Records.read(SHIPPED).runs.query("seed == 0").set_index(["design", "task"])["returns"]


@pytest.mark.parametrize("contender", ONE_OF_EACH_PAIR.values(), ids=ONE_OF_EACH_PAIR)
def test_a_method_still_gives_its_recorded_curve(contender, monkeypatch):
    """If this fails, raise the method's `revision`, and run `make knowledge`."""
    monkeypatch.setattr(runs, "CHECKPOINTS", runs.CHECKPOINTS[:POINTS])
    recorded = first_seed()[design_row(contender.design)["design"]]
    telling = [name for name in TASKS if name in recorded and len(set(recorded[name][:POINTS])) > 1]

    def repeats(name):
        replayed = runs.run_design(*opened(name), contender.design, seed=0, effort=100)["returns"]
        return np.allclose(replayed[: len(recorded[name])], recorded[name][:POINTS], rtol=1e-3)

    assert any(map(repeats, telling))
