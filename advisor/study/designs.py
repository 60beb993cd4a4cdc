"""The designs that the knowledge base covers."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from advisor.designs.design import Design

FOUND = Path(__file__).with_name("found.json")


class Candidate(NamedTuple):
    design: Design
    tuned_on: tuple[str, ...] = ()  # groups of families, on which it has an unfair start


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

# Tuning on short runs favours haste. These were chosen by runs of 11 s on MuJoCo's walkers and its Pusher.
_MUJOCO_GROUPS = ("arm", "locomotion")
_CAUTIOUS = {"learning_rate": 7e-4, "n_steps": 1024, "batch_size": 128, "gae_lambda": 0.93, "log_std_init": -1.2}
_SELDOM = {"batch_size": 128, "train_freq": 4, "learning_starts": 500, "buffer_size": 200_000, "net_arch": [64, 64]}
_STEADY = {"learning_rate": 1.5e-3, "n_steps": 3, "tau": 0.02, "ent_coef": "auto_0.01", "scaling": "standard"}
_PATIENT = [Design("ppo", "mlp", _NORMALISED | _CAUTIOUS), Design("sac", "mlp", _SELDOM | _STEADY)]


def candidates() -> list[Candidate]:
    found = [
        Candidate(Design(row["learner"], row["approximator"], row["params"]), tuple(row["tuned_on"]))
        for row in json.loads(FOUND.read_text()).values()
    ]
    classic = [Candidate(Design(*design), _CLASSIC_GROUPS) for design in _CHOSEN]
    return [*found, *classic, Candidate(PLAIN_PPO), *(Candidate(design, _MUJOCO_GROUPS) for design in _PATIENT)]
