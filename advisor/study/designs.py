"""The designs that the knowledge base covers."""

from typing import Any

from advisor.trials.design import Design


def designs() -> list[Design]:
    """A spread over step sizes, traces, exploration and resolution. The records decide which are good."""
    eager = {"alpha": 0.2, "lambda": 0.9, "epsilon": 0.01, "gamma": 0.995}
    steady = {"alpha": 0.03, "lambda": 0.8, "epsilon": 0.05, "gamma": 0.99}
    roaming = {"alpha": 0.1, "lambda": 0.4, "epsilon": 0.25, "gamma": 0.95}
    normalised = {"scaling": "running", "reward_scaling": "running"}
    replayed = {"learning_rate": 1e-3, "batch_size": 64, "buffer_size": 200_000, "learning_starts": 500}
    double = replayed | {"double": True, "target_update_interval": 500}
    soft = replayed | {"net_arch": [64, 64], "tau": 0.02, "ent_coef": "auto_0.1"}
    chosen: list[tuple[str, str, dict[str, Any]]] = [
        ("sarsa", "table", eager),
        ("sarsa", "table", steady),
        ("q-learning", "table", roaming | {"gamma": 0.99, "lambda": 0.0}),
        ("q-learning", "table", roaming | {"alpha": 0.6, "epsilon": 0.1, "gamma": 0.99}),
        ("sarsa", "linear", steady | {"alpha": 0.01}),
        ("q-learning", "linear", roaming),
        ("sarsa", "tiles", eager | {"tilings": 16, "resolution": 8}),
        ("sarsa", "tiles", eager | {"tilings": 16, "resolution": 3, "alpha": 0.1}),
        ("sarsa", "tiles", steady | {"tilings": 32, "resolution": 4, "coupling": 2}),
        ("q-learning", "tiles", roaming | {"tilings": 16, "resolution": 6}),
        ("q-learning", "tiles", roaming | {"alpha": 0.5, "epsilon": 0.1, "resolution": 4}),
        ("q-learning", "tiles", steady | {"tilings": 32, "resolution": 4, "coupling": 3, "gamma": 0.95}),
        ("sarsa", "rbf", eager | {"alpha": 0.1, "resolution": 12, "width": 0.6}),
        ("sarsa", "rbf", steady | {"resolution": 4, "width": 0.6}),
        ("q-learning", "rbf", roaming | {"resolution": 6, "width": 0.5}),
        ("sarsa", "fourier", eager | {"alpha": 0.03, "order": 7}),
        ("sarsa", "fourier", steady | {"order": 2}),
        ("q-learning", "fourier", roaming | {"order": 3}),
        ("sarsa", "tiles", eager | {"epsilon": 0.1, "resolution": 6, "action_repeat": 4}),
        ("actor-critic", "table", {"actor_alpha": 0.1}),
        ("actor-critic", "linear", {"alpha": 0.03, "actor_alpha": 0.005, "gamma": 0.95}),
        ("actor-critic", "tiles", {"tilings": 16, "resolution": 5}),
        ("actor-critic", "fourier", {"alpha": 0.05, "actor_alpha": 0.01, "order": 2}),
        ("policy-search", "linear", {"population": 24}),
        ("policy-search", "linear", {"population": 64, "episodes": 2, "sigma": 1.0, "scaling": "standard"}),
        ("policy-search", "mlp", {"population": 64}),
        ("ppo", "mlp", normalised),
        (
            "ppo",
            "mlp",
            normalised | {"learning_rate": 1e-3, "n_steps": 512, "n_epochs": 5, "gamma": 0.95, "gae_lambda": 0.9},
        ),
        (
            "ppo",
            "mlp",
            normalised
            | {
                "learning_rate": 2e-3,
                "n_steps": 1024,
                "batch_size": 128,
                "n_epochs": 5,
                "gamma": 0.995,
                "ent_coef": 0.01,
            },
        ),
        ("dqn", "mlp", double | {"n_steps": 3}),
        (
            "dqn",
            "mlp",
            double | {"gamma": 0.95, "train_freq": 2, "learning_starts": 100, "target_update_interval": 200},
        ),
        ("sac", "mlp", soft | {"gamma": 0.97, "learning_starts": 100}),
        ("sac", "mlp", soft | {"train_freq": 4, "n_steps": 3}),
        ("sarsa", "table", steady | {"history": 4}),
        ("sarsa", "tiles", eager | {"alpha": 0.1, "epsilon": 0.05, "tilings": 32, "resolution": 6, "history": 2}),
        ("policy-search", "linear", {"population": 64, "sigma": 2.0, "scaling": "standard", "history": 3}),
        (
            "ppo",
            "mlp",
            normalised | {"learning_rate": 1e-3, "n_steps": 1024, "n_epochs": 5, "gamma": 0.98, "history": 4},
        ),
        ("dqn", "mlp", double | {"n_steps": 3, "gamma": 0.98, "history": 4}),
    ]
    return [Design(*design) for design in chosen]
