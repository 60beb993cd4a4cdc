"""The starting points from which designs are tuned: each learner's defaults, and the choices that make a variant."""

from typing import Any, NamedTuple

from advisor.designs.design import Design

# Groups of families on which no design is tuned and no model is chosen. Drawn at random, and scored once.
SET_ASIDE = ("arm", "crossing", "inventory", "lander", "thermostat")


class Seed(NamedTuple):
    design: Design
    fixed: dict[str, Any]


def _seed(learner: str, approximator: str, start: dict[str, Any] | None = None, **fixed: Any) -> Seed:
    return Seed(Design(learner, approximator, (start or {}) | fixed), fixed)


_RUNNING: dict[str, Any] = {"scaling": "running", "reward_scaling": "running"}
_REPLAYED: dict[str, Any] = {"batch_size": 64, "buffer_size": 200_000, "learning_starts": 500}
_DOUBLE, _SMALL = _REPLAYED | {"double": True}, _REPLAYED | {"net_arch": [64, 64], "ent_coef": "auto_0.1"}
_BRISK, _HELD = {"learning_rate": 1e-3}, {"action_repeat": 4}
_REFITTED: dict[str, Any] = {"iterations": 10, "buffer_size": 200_000}

SEEDS = {
    "sarsa, table": _seed("sarsa", "table"),
    "sarsa, table, history": _seed("sarsa", "table", history=2),
    "expected-sarsa, table, averaging": _seed("expected-sarsa", "table", step_size="averaging"),
    "q-learning, table": _seed("q-learning", "table"),
    "q-learning, table, optimistic": _seed("q-learning", "table", exploration="optimistic"),
    "q-learning, table, ucb": _seed("q-learning", "table", exploration="ucb"),
    "monte-carlo, table": _seed("monte-carlo", "table"),
    "off-policy-monte-carlo, table": _seed("off-policy-monte-carlo", "table"),
    "actor-critic, table": _seed("actor-critic", "table"),
    "dyna-q, table": _seed("dyna-q", "table"),
    "value-iteration, table": _seed("value-iteration", "table"),
    "policy-iteration, table": _seed("policy-iteration", "table"),
    "q-learning, linear": _seed("q-learning", "linear"),
    "actor-critic, linear": _seed("actor-critic", "linear"),
    "actor-critic, linear, standard": _seed("actor-critic", "linear", scaling="standard"),
    "reinforce, linear": _seed("reinforce", "linear", scaling="standard"),
    "lspi, linear": _seed("lspi", "linear"),
    "sarsa, tiles": _seed("sarsa", "tiles"),
    "sarsa, tiles, held": _seed("sarsa", "tiles", _HELD),
    "sarsa, tiles, history": _seed("sarsa", "tiles", history=2),
    "expected-sarsa, tiles, averaging": _seed("expected-sarsa", "tiles", step_size="averaging"),
    "q-learning, tiles": _seed("q-learning", "tiles"),
    "q-learning, tiles, loose": _seed("q-learning", "tiles", {"tilings": 32, "resolution": 4}, coupling=2),
    "residual, tiles": _seed("residual", "tiles"),
    "qrc, tiles": _seed("qrc", "tiles"),
    "vaps, tiles": _seed("vaps", "tiles"),
    "reinforce, tiles": _seed("reinforce", "tiles"),
    "actor-critic, tiles": _seed("actor-critic", "tiles"),
    "actor-critic, tiles, loose": _seed("actor-critic", "tiles", {"tilings": 32, "resolution": 4}, coupling=2),
    "value-iteration, tiles": _seed("value-iteration", "tiles"),
    "fitted-q, tiles": _seed("fitted-q", "tiles", **_REFITTED),
    "sarsa, rbf": _seed("sarsa", "rbf"),
    "sarsa, fourier": _seed("sarsa", "fourier"),
    "sarsa, soft-aggregation": _seed("sarsa", "soft-aggregation"),
    "sarsa, adaptive-rbf": _seed("sarsa", "adaptive-rbf"),
    "q-learning, fuzzy-automaton": _seed("q-learning", "fuzzy-automaton"),
    "fitted-q, knn": _seed("fitted-q", "knn", **_REFITTED),
    "fitted-q, locally-weighted": _seed("fitted-q", "locally-weighted", **_REFITTED),
    "fitted-q, trees": _seed("fitted-q", "trees", **_REFITTED),
    "fitted-q, boosted": _seed("fitted-q", "boosted", **_REFITTED),
    "fitted-q, mlp": _seed("fitted-q", "mlp", **_REFITTED),
    "policy-search, linear": _seed("policy-search", "linear", scaling="standard"),
    "policy-search, linear, history": _seed("policy-search", "linear", scaling="standard", history=3),
    "policy-search, mlp": _seed("policy-search", "mlp"),
    "ppo": _seed("ppo", "mlp", _BRISK, **_RUNNING),
    "ppo, large batches": _seed("ppo", "mlp", _BRISK, batch_size=256, **_RUNNING),
    "ppo, small network": _seed("ppo", "mlp", _BRISK, batch_size=128, net_arch=[32, 32], **_RUNNING),
    "ppo, history": _seed("ppo", "mlp", _BRISK, batch_size=128, history=4, **_RUNNING),
    "dqn": _seed("dqn", "mlp", _BRISK | {"target_update_interval": 500}, **_DOUBLE),
    "dqn, history": _seed("dqn", "mlp", _BRISK | {"target_update_interval": 500}, history=4, **_DOUBLE),
    "sac": _seed("sac", "mlp", _BRISK, **_SMALL),
    "sac, rare updates": _seed("sac", "mlp", _BRISK, train_freq=4, **_SMALL),
}
