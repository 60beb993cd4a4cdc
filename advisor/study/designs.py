"""The designs that the knowledge base covers."""

from typing import Any

from advisor.trials.design import Design

_EAGER = {"alpha": 0.2, "lambda": 0.9, "epsilon": 0.01, "gamma": 0.995}
_STEADY = {"alpha": 0.03, "lambda": 0.8, "epsilon": 0.05, "gamma": 0.99}
_ROAMING = {"alpha": 0.1, "lambda": 0.4, "epsilon": 0.25, "gamma": 0.95}
_SETTLING = {"lambda": 0.6, "gamma": 0.98, "step_size": "averaging", "decay_visits": 1000}
_HELD = {"action_repeat": 4, "gamma": 0.999}
_NORMALISED = {"scaling": "running", "reward_scaling": "running"}
_BRISK = _NORMALISED | {"learning_rate": 1e-3, "batch_size": 128, "n_epochs": 4}
_REPLAYED = {"learning_rate": 1e-3, "batch_size": 64, "buffer_size": 200_000, "learning_starts": 500}
_DOUBLE = _REPLAYED | {"double": True, "target_update_interval": 500, "n_steps": 3}
_SOFT = _REPLAYED | {"net_arch": [64, 64], "tau": 0.02, "ent_coef": "auto_0.1"}
_REFITTED = {"n_steps": 3, "iterations": 10, "buffer_size": 200_000}

# A spread over step sizes, traces, exploration and resolution. The records decide which are good.
_DESIGNS: list[tuple[str, str, dict[str, Any]]] = [
    ("sarsa", "table", _STEADY),
    ("expected-sarsa", "table", _SETTLING | {"epsilon": 0.1, "gamma": 0.99, "decay_visits": 100}),
    ("q-learning", "table", _ROAMING | {"gamma": 0.99, "lambda": 0.0}),
    ("q-learning", "table", {"alpha": 0.6, "lambda": 0.0, "exploration": "optimistic", "optimism": 50}),
    ("monte-carlo", "table", {"alpha": 1, "step_size": "averaging", "decay_visits": 2, "gamma": 0.98}),
    ("actor-critic", "table", {"actor_alpha": 0.1}),
    ("value-iteration", "table", {}),
    ("policy-iteration", "table", {"gamma": 0.999, "epsilon": 0.2}),
    ("dyna-q", "table", {}),
    ("q-learning", "linear", _ROAMING),
    ("sarsa", "tiles", _EAGER | {"tilings": 16, "resolution": 8}),
    ("sarsa", "tiles", _EAGER | {"tilings": 16, "resolution": 3, "alpha": 0.1}),
    ("expected-sarsa", "tiles", _SETTLING | {"tilings": 16, "resolution": 10}),
    ("q-learning", "tiles", _ROAMING | {"tilings": 16, "resolution": 6}),
    ("q-learning", "tiles", _STEADY | {"tilings": 32, "resolution": 4, "coupling": 3, "gamma": 0.95}),
    ("sarsa", "tiles", _EAGER | _HELD | {"epsilon": 0.1, "resolution": 6}),
    ("sarsa", "rbf", _EAGER | {"alpha": 0.1, "resolution": 12, "width": 0.6}),
    ("sarsa", "fourier", _EAGER | {"alpha": 0.03, "order": 7}),
    ("actor-critic", "linear", {"alpha": 0.03, "actor_alpha": 0.005, "gamma": 0.95}),
    ("actor-critic", "tiles", {"tilings": 16, "resolution": 4, "lambda": 0.9, "actor_alpha": 0.07}),
    ("actor-critic", "tiles", {"tilings": 16, "resolution": 7, "gamma": 0.97}),
    ("reinforce", "tiles", {"tilings": 16, "resolution": 5}),
    ("policy-search", "linear", {"population": 24}),
    ("policy-search", "linear", {"population": 64, "episodes": 2, "sigma": 1.0, "scaling": "standard"}),
    ("policy-search", "mlp", {"population": 64}),
    ("value-iteration", "tiles", {"resolution": 16, "gamma": 0.98, "iterations": 200}),
    ("value-iteration", "tiles", _HELD | {"resolution": 24, "action_repeat": 8, "action_grid": 15}),
    ("fitted-q", "tiles", _REFITTED | {"tilings": 16, "resolution": 5}),
    ("fitted-q", "mlp", _REFITTED | {"action_grid": 5}),
    ("ppo", "mlp", _NORMALISED),
    ("ppo", "mlp", _BRISK | {"n_steps": 512, "batch_size": 64, "gamma": 0.95, "gae_lambda": 0.9}),
    ("ppo", "mlp", _BRISK | {"batch_size": 256, "n_epochs": 8, "gamma": 0.995, "ent_coef": 0.003}),
    ("ppo", "mlp", _BRISK | _HELD),
    ("dqn", "mlp", _DOUBLE),
    ("sac", "mlp", _SOFT | {"gamma": 0.97, "learning_starts": 100}),
    ("sac", "mlp", _SOFT | {"train_freq": 4, "n_steps": 3}),
    ("sarsa", "table", _STEADY | {"history": 4}),
    ("sarsa", "tiles", _EAGER | {"alpha": 0.1, "epsilon": 0.05, "tilings": 32, "resolution": 6, "history": 2}),
    ("policy-search", "linear", {"population": 64, "sigma": 2.0, "scaling": "standard", "history": 3}),
    ("ppo", "mlp", _BRISK | {"n_steps": 1024, "batch_size": 64, "gamma": 0.98, "history": 4}),
    ("dqn", "mlp", _DOUBLE | {"gamma": 0.98, "history": 4}),
]


def designs() -> list[Design]:
    return [Design(*design) for design in _DESIGNS]
