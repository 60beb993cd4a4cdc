"""The tasks that the shipped knowledge base covers."""

from typing import Any

from advisor.credentials import without_secrets
from advisor.envs.spec import EnvSpec, find
from advisor.study.mechanisms import mechanism_tasks
from advisor.study.outside_tasks import outside_tasks

_NOISY = {"action_noise": 0.15}
_RESCALED = {"action_noise": 0.4, "observation_scale": 1000, "reward_scale": 0.001}
_BLURRED = {"observation_noise": 0.02}
_ENTROPY_AND_CONTROL = [(1.1, 0.15), (1.1, 0.4), (0.9, 0.64), (2, 0.25), (3, 0.2), (3.5, 0.35), (4, 0.05)]

VARIANTS: dict[str, list[dict[str, Any]]] = {
    "RandomMDP": [{"entropy": bits, "controllability": share} for bits, share in _ENTROPY_AND_CONTROL],
    "Garnet": [
        {"states": 300, "branching": 2, "reward_noise": 1},
        {"states": 30, "actions": 12, "branching": 1},
        {"states": 2000, "branching": 4},
    ],
    "Chain": [{}, {"length": 10, "slip": 0.1}],
    "DeepSea": [{"depth": 7}, {"depth": 11}],
    "GridWorld": [
        {"size": 16},
        {"size": 8, "slip": 0.3, "sparse": True, "view": "position"},
        {"size": 10, "slip": 0.1, "sparse": True, "view": "cell", "layout": 1},
        {"size": 7, "view": "position", "irrelevant": 4, "layout": 2},
    ],
    "KeyMaze": [{"size": 6}, {"size": 6, "slip": 0.02, "hidden": [2]}],
    "WindyGrid": [{"view": "cell"}],
    "Cliff": [{"slip": 0.05}, {"width": 20, "view": "position"}],
    "FrozenLake": [{"size": 5}, {"size": 7, "layout": 1}],
    "Taxi": [{}, {"rainy": True}],
    "PuddleWorld": [{}, {"noise": 0.04}, {"irrelevant": 6}],
    "Bandit": [{}, {"arms": 40, "bernoulli": True}],
    "ContextualBandit": [{"dimension": 24, "arms": 8}, {"dimension": 3, "arms": 3}, {"dimension": 80, "noise": 1.0}],
    "DriftingBandit": [{}, {"arms": 8, "drift": 0.1}],
    "Recall": [{"delay": 3, "cues": 3}, {"delay": 1, "cues": 6}, {"delay": 2, "irrelevant": 3}],
    "Catch": [{}, {"rows": 6, "columns": 5}, {"rows": 20, "columns": 16, **_NOISY}],
    "Crossing": [{}, {"lanes": 3, "width": 7}, {"lanes": 5, "width": 9, "layout": 1, **_NOISY}],
    "Blackjack": [{}, {"dealer_sticks": 15, "irrelevant": 2}],
    "LinearQuadratic": [
        {"dimension": 2, "irrelevant": 2},
        {"dimension": 2, "discrete": True, "noise": 0},
        {"dimension": 4, "controls": 2, "discrete": True},
        {"dimension": 4, "controls": 2, "noise": 0.1, "layout": 1},
        {"dimension": 5, "controls": 2, "layout": 2, "reward_scale": 100},
        {"dimension": 6, "controls": 2, "reward_delay": 3},
        {"dimension": 6, "controls": 3, "layout": 3, "hidden": [0, 1]},
        {"dimension": 8, "controls": 3},
        {"dimension": 8, "controls": 4, "discrete": True, "layout": 1, **_NOISY},
        {"dimension": 10, "controls": 5, "layout": 2, **_BLURRED},
        {"dimension": 12, "controls": 3, "discrete": True},
        {"dimension": 16, "controls": 4, "irrelevant": 48},
        {"dimension": 14, "controls": 7, "layout": 3, "reward_every": 4},
        {"dimension": 20, "controls": 10, "layout": 1},
        {"dimension": 24, "controls": 6, "discrete": True, "layout": 2},
        {"dimension": 32, "controls": 8},
    ],
    "MountainCar": [{}, _RESCALED, _BLURRED, {"irrelevant": 2}],
    "MountainCarContinuous": [
        {},
        {"irrelevant": 3},
        {"irrelevant": 2, **_NOISY},
        {"irrelevant": 8},
        {"irrelevant": 20},
    ],
    "CartPole": [{}, {"irrelevant": 20, **_RESCALED}, {"hidden": [1, 3]}, _BLURRED],
    "Acrobot": [{}, {"hidden": [4, 5]}, _NOISY, {"irrelevant": 10}],
    "Pendulum": [
        {},
        {"irrelevant": 4, **_NOISY},
        {"irrelevant": 16},
        {"hidden": [2]},
        {"irrelevant": 1},
        {"irrelevant": 2, **_BLURRED},
        {"irrelevant": 2, "reward_delay": 4},
        {"irrelevant": 3, "reward_every": 8},
        {"irrelevant": 50},
    ],
    "Inventory": [{}, {"capacity": 60, "demand": 12, "order_cost": 20}, {"capacity": 10, "demand": 2, "irrelevant": 4}],
    "QueueAdmission": [{}, {"servers": 30, "release": 0.02}, {"servers": 5, "irrelevant": 3}],
    "MachineReplacement": [{"machines": 3}, {"machines": 1}, {"machines": 2, "wear": 0.15, "irrelevant": 3}],
    "Pricing": [{}, {"seats": 50, "days": 60, "prices": 12}, {"seats": 12, "days": 15, "irrelevant": 3}],
    "Thermostat": [
        {},
        {"rooms": 1},
        {"rooms": 2, "noise": 0.5},
        {"rooms": 2, "discrete": False, "reward_every": 4},
        {"rooms": 3, "discrete": False, **_BLURRED},
        {"rooms": 3, "reward_delay": 2},
        {"rooms": 4, "irrelevant": 8, **_NOISY},
        {"rooms": 4, "discrete": False, "irrelevant": 30},
        {"rooms": 6, "discrete": False},
        {"rooms": 5, "discrete": False, "noise": 0.6},
        {"rooms": 7, "noise": 0.05},
        {"rooms": 12},
        {"rooms": 16, "discrete": False},
    ],
    "Reservoirs": [
        {},
        {"dams": 1},
        {"dams": 2, "irrelevant": 2},
        {"dams": 3, "noise": 0.1},
        {"dams": 3, "reward_every": 6},
        {"dams": 3, "irrelevant": 40},
        {"dams": 4, "irrelevant": 10},
        {"dams": 4, **_BLURRED},
        {"dams": 5, **_NOISY},
        {"dams": 6, "noise": 0.9},
        {"dams": 6, "reward_delay": 3},
        {"dams": 8},
        {"dams": 12, "reward_scale": 1000},
        {"dams": 20},
    ],
    "DrugDosing": [
        {},
        {"irrelevant": 8, **_NOISY},
        {"noise": 0.08},
        {"noise": 0.01, "irrelevant": 2},
        {"irrelevant": 40},
        {"doses": 4, "hidden": [0, 1]},
        {"doses": 6},
        {"noise": 0.15, "irrelevant": 16},
        {"reward_delay": 3},
        {"reward_every": 5},
        _BLURRED,
        _RESCALED,
    ],
    "Fishery": [
        {"species": 1},
        {"species": 2, "irrelevant": 2},
        {"species": 3, "irrelevant": 1, "growth": 0.2},
        {"species": 3, "irrelevant": 30},
        {"species": 4},
        {"species": 4, "irrelevant": 12, "growth": 0.7},
        {"species": 4, **_BLURRED},
        {"species": 4, "reward_delay": 3},
        {"species": 5, "noise": 0.12},
        {"species": 6, **_NOISY},
        {"species": 6, "reward_every": 5, "reward_scale": 100},
        {"species": 8},
        {"species": 14, "growth": 0.6},
    ],
    "Steering": [
        {},
        {"discrete": True},
        {"irrelevant": 20},
        {"discrete": True, "bends": 0.02, **_NOISY},
        {"discrete": True, "irrelevant": 6},
        {"discrete": True, "reward_every": 4},
        {"bends": 0.03},
        {"bends": 0.02, "irrelevant": 4, "reward_every": 3},
        {"bends": 0.003, "irrelevant": 60},
        {"hidden": [3], "irrelevant": 1},
        {"reward_delay": 5},
        _BLURRED,
        _RESCALED,
    ],
    "Arm": [
        {"links": 1, "noise": 0.05},
        {"noise": 0.02},
        {"noise": 0.3},
        {"noise": 0.05, "reward_every": 5},
        {"noise": 0.05, "irrelevant": 8},
        {"noise": 0.05, **_BLURRED},
        {"links": 3, "irrelevant": 30},
        {"links": 3, **_NOISY},
        {"links": 3, "noise": 0.05, "reward_delay": 2},
        {"links": 4, "noise": 0.1},
        {"links": 4, "noise": 0.05, "observation_scale": 100},
        {"links": 5, "noise": 0.02},
        {"links": 7, "noise": 0.1},
    ],
    "Lander": [
        {},
        {"wind": 0.01, "irrelevant": 4},
        {"discrete": False, "wind": 0.005},
        {"discrete": False, "wind": 0.01, **_NOISY},
        {"discrete": False, "wind": 0.02},
        {"discrete": False, "wind": 0.002, "reward_delay": 4},
        {"discrete": False, "wind": 0.002, "reward_scale": 0.01},
        {"discrete": False, "irrelevant": 2},
        {"discrete": False, "irrelevant": 6},
        {"discrete": False, "irrelevant": 30},
        {"discrete": False, "irrelevant": 70},
        {"discrete": False, **_BLURRED},
    ],
}


def suite_tasks() -> list[EnvSpec]:
    return [find(f"advisor/{family}-v0", options) for family, variants in VARIANTS.items() for options in variants]


def shipped_tasks() -> list[EnvSpec]:
    return suite_tasks() + mechanism_tasks() + [task.env_spec for task in outside_tasks()]


def task_name(env_spec: EnvSpec) -> str:
    options = without_secrets(env_spec.options)
    return " ".join([env_spec.name, *(f"{key}={value}" for key, value in options.items())])
