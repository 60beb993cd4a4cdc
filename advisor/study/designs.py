"""The designs that the knowledge base covers."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

from advisor.trials.design import Design

FOUND = Path(__file__).with_name("found.json")


class Contender(NamedTuple):
    design: Design
    tuned_on: tuple[str, ...] = ()  # groups of families, on which it has an unfair start
    most_seeds: float = math.inf


_EAGER = {"alpha": 0.2, "lambda": 0.9, "epsilon": 0.01, "gamma": 0.995}
_SETTLING = {"lambda": 0.6, "gamma": 0.98, "step_size": "averaging", "decay_visits": 1000}
_HELD = {"action_repeat": 4, "gamma": 0.999}
_NORMALISED = {"scaling": "running", "reward_scaling": "running"}
_BRISK = _NORMALISED | {"learning_rate": 1e-3, "batch_size": 128, "n_epochs": 4}

PLAIN_PPO = Design("ppo", "mlp", _NORMALISED)  # the baseline of most users

# Chosen by trying them on Gymnasium's classic tasks, whose like is in these groups.
_CLASSIC_GROUPS = ("acrobot", "blackjack", "car", "cart", "grid", "lander", "pendulum")
_CHOSEN: list[tuple[str, str, dict[str, Any]]] = [
    ("expected-sarsa", "table", _SETTLING | {"epsilon": 0.1, "gamma": 0.99, "decay_visits": 100}),
    ("policy-iteration", "table", {"gamma": 0.999, "epsilon": 0.2}),
    ("sarsa", "tiles", _EAGER | {"tilings": 16, "resolution": 8}),
    ("expected-sarsa", "tiles", _SETTLING | {"tilings": 16, "resolution": 10}),
    ("actor-critic", "tiles", {"tilings": 16, "resolution": 4, "lambda": 0.9, "actor_alpha": 0.07}),
    ("policy-search", "linear", {"population": 24}),
    ("value-iteration", "tiles", _HELD | {"resolution": 24, "action_repeat": 8, "action_grid": 15}),
    ("ppo", "mlp", _BRISK | {"n_steps": 512, "batch_size": 64, "gamma": 0.95, "gae_lambda": 0.9}),
    ("ppo", "mlp", _BRISK | _HELD),
]


def contenders() -> list[Contender]:
    found = [
        Contender(Design(row["learner"], row["approximator"], row["params"]), tuple(row["tuned_on"]))
        for row in json.loads(FOUND.read_text()).values()
    ]
    return [*found, *(Contender(Design(*design), _CLASSIC_GROUPS) for design in _CHOSEN), Contender(PLAIN_PPO)]
