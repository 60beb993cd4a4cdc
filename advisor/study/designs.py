"""The designs that the knowledge base covers."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from advisor.designs.design import Design
from metafeatures import Profile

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


_MANY = _NORMALISED | {"n_envs": 16, "n_steps": 128}
_QUICK = _MANY | {"learning_rate": 1.5e-3, "batch_size": 256, "n_epochs": 5}
_ADAPTIVE = {"lr_schedule": "adaptive", "recompute_advantage": True, "normalize_advantage": False, "vf_coef": 0.25}
_REMEMBERING = {"sequence_length": 64, "n_envs": 16, "n_steps": 128, "batch_size": 512, "ent_coef": 0.01}
_REPLAYED = {"learning_rate": 1e-3, "learning_starts": 500, "updates_per_step": "auto", "scaling": "running"}
_OF_DQN = _REPLAYED | {"double": True, "batch_size": 64, "target_update_interval": 500, "net_arch": [128, 64]}
_OF_SAC = _REPLAYED | {"batch_size": 128, "net_arch": [64, 64], "tau": 0.02, "policy_delay": 2, "ent_coef": "auto_0.01"}
_GOALS = {"hindsight": 4, "gamma": 0.95}
_RANDOM_SEARCH = {"search": "random", "population": 16, "sigma": 0.05, "learning_rate": 0.03, "scaling": "running"}


class Offer(NamedTuple):
    candidate: Candidate
    suits: Callable[[Profile], bool] = lambda _: True


def _offer(learner: str, approximator: str, params: dict[str, Any], *tuned_on: str) -> Candidate:
    return Candidate(Design(learner, approximator, params), tuned_on)


def _chosen(place: int) -> Candidate:
    return Candidate(Design(*_CHOSEN[place]), _CLASSIC_GROUPS)


def _is_discrete(profile: Profile) -> bool:
    return not profile.continuous_actions


def _is_small(profile: Profile) -> bool:
    return profile.state_dimension <= 8 and profile.action_dimension == 1 and profile.state_bits is None


# For long runs, a task gets the first ten of these that suit it. They differ in kind more than in their rates.
_OFFERS = [
    Offer(Candidate(PLAIN_PPO)),
    Offer(_offer("ppo", "mlp", _MANY | _ADAPTIVE | {"log_std_init": -0.5}, "locomotion")),
    Offer(_offer("ppo", "mlp", _QUICK | {"ent_coef": 0.01, "log_std_init": -0.5})),
    Offer(_offer("dqn", "mlp", _OF_DQN | _GOALS), _is_discrete),
    Offer(_offer("sac", "mlp", _OF_SAC | _GOALS | {"ent_coef": "auto_0.1"}, "gymnasium-robotics")),
    Offer(_offer("pqn", "cnn", {}, "minatar"), _is_discrete),
    Offer(_offer("ppo", "cnn", {"count_bonus": 0.05}, "minigrid"), _is_discrete),
    Offer(_chosen(1)),
    Offer(_offer("ppo", "recurrent", _REMEMBERING | _NORMALISED | {"learning_rate": 2e-3}, "recall", "popgym")),
    Offer(_offer("pqn", "mlp", {"n_envs": 16, "lambda": 0.8, "scaling": "running"}), _is_discrete),
    Offer(_offer("dqn", "mlp", _OF_DQN | {"n_steps": 3}), _is_discrete),
    Offer(_offer("sac", "mlp", _OF_SAC | _NORMALISED | {"n_steps": 3, "critic_norm": True}, "locomotion")),
    Offer(_offer("sac", "mlp", _OF_SAC | _NORMALISED | {"gamma": 0.95})),
    Offer(_offer("ppo", "mlp", _QUICK | {"n_envs": 4, "batch_size": 64, "gamma": 0.9, "gae_lambda": 0.9})),
    Offer(
        _offer("ppo", "mlp", _QUICK | {"count_bonus": 0.1, "ent_coef": 0.01}), lambda p: (p.reward_sparsity or 0) > 0.8
    ),
    Offer(_offer("policy-search", "linear", _RANDOM_SEARCH), lambda profile: profile.input_count <= 110),
    Offer(_chosen(2), _is_small),
    Offer(_chosen(8)),
    Offer(_chosen(4), _is_small),
    Offer(_offer("ppo", "mlp", _QUICK | {"history": 4, "ent_coef": 0.01})),
    Offer(Candidate(_PATIENT[0], _MUJOCO_GROUPS)),
]
_FITTING = 10
_STORED_STEPS = 2**20  # no learner that stores its steps gets further in the time


def can_run(design: Design, profile: Profile) -> bool:
    return design.is_offered(profile) and not design.objection(profile, _STORED_STEPS)


def fitting_designs(profile: Profile) -> list[Design]:
    suited = [offer.candidate.design for offer in _OFFERS if offer.suits(profile)]
    return [design for design in suited if can_run(design, profile)][:_FITTING]


def candidates() -> list[Candidate]:
    found = [
        Candidate(Design(row["learner"], row["approximator"], row["params"]), tuple(row["tuned_on"]))
        for row in json.loads(FOUND.read_text()).values()
    ]
    classic = list(map(_chosen, range(len(_CHOSEN))))
    short = [*found, *classic, Candidate(PLAIN_PPO), *(Candidate(design, _MUJOCO_GROUPS) for design in _PATIENT)]
    return short + [offer.candidate for offer in _OFFERS if offer.candidate not in short]
