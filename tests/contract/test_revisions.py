"""A change in what a method learns must raise its `revision`, or the knowledge base would describe another method.

`python -m tests.contract.test_revisions` stores the figures of each revision that is new.
"""

import json
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import MultiBinary

from advisor.study.designs import can_run, candidates
from advisor.training.trial import Trial
from metafeatures import Allowance
from tests.support import opened

STORED = Path(__file__).parents[1] / "stored/revisions.json"
TASKS = {
    "QueueAdmission": {},
    "Pricing": {},
    "MachineReplacement": {"machines": 1},
    "Fishery": {"species": 1},
    "Reservoirs": {"dams": 1},
    "DrugDosing": {},
}
GRIDS = {f"Catch {side}": side for side in (4, 5, 6)}
DESIGNS = {each.design.pair: each.design for each in reversed(candidates())}


@cache
def task_of(family):
    return opened(partial(catch, GRIDS[family])) if family in GRIDS else opened(f"advisor/{family}", TASKS[family])


def catch(side):
    env = gym.make("advisor/Catch-v0", rows=side, columns=side)
    return gym.wrappers.TransformObservation(env, lambda seen: seen.reshape(side, side), MultiBinary((side, side)))


def steps_for(design):
    """A forest's values are often tied, so after its first fit the processor's rounding decides how it acts."""
    return 130 if design.approximator == "trees" else 2100 if design.learner in ("ppo", "pqn", "policy-search") else 520


def weight_norms(design):
    norms = {}
    families = GRIDS if design.approximator == "cnn" else TASKS
    for family in (
        family for family in families if can_run(design, replace(task_of(family)[1].profile, hidden_state=1))
    ):
        trial = Trial(design, 0, 2**16)
        trial.train(*task_of(family), Allowance(steps_for(design)))
        norms[family] = float(np.linalg.norm(trial.learning[1].model.weights)) if trial.learning else None
    return norms


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_a_method_still_learns_what_its_revision_did(design):
    """Rounding differs between processors, and may send one run another way. A real change shows on the others."""
    stored, found = json.loads(STORED.read_text())[f"{design.pair} {design.revision}"], weight_norms(design)
    differing = [family for family in stored if found[family] != pytest.approx(stored[family], rel=1e-3)]
    assert found.keys() == stored.keys() and len(differing) <= 1 < len(stored) - len(differing)


if __name__ == "__main__":
    earlier = json.loads(STORED.read_text()) if STORED.exists() else {}
    keys = {f"{design.pair} {design.revision}": design for design in DESIGNS.values()}
    lines = [f"{json.dumps(key)}: {json.dumps(earlier.get(key) or weight_norms(keys[key]))}" for key in sorted(keys)]
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
