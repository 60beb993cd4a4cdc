"""The suite's tasks that the shipped knowledge base covers."""

from typing import Any

from advisor.tasks.source import Source, find

_NOISY = {"action_noise": 0.15}
_RESCALED = {"action_noise": 0.4, "observation_scale": 1000, "reward_scale": 0.001}
_ENTROPY_AND_CONTROL = [(1.1, 0.15), (1.1, 0.4), (0.9, 0.64), (2, 0.25), (3, 0.2), (3.5, 0.35), (4, 0.05)]

VARIANTS: dict[str, list[dict[str, Any]]] = {
    "RandomMDP": [{"entropy": bits, "controllability": share} for bits, share in _ENTROPY_AND_CONTROL],
    "Garnet": [{"states": 300, "branching": 2, "reward_noise": 1}],
    "Chain": [{}],
    "DeepSea": [{"depth": 7}],
    "GridWorld": [{"size": 16}, {"size": 8, "slip": 0.3, "sparse": True, "view": "position"}],
    "KeyMaze": [{"size": 6}, {"size": 6, "slip": 0.02, "hidden": [2]}],
    "WindyGrid": [{"view": "cell"}],
    "Cliff": [{"slip": 0.05}],
    "FrozenLake": [{"size": 5}],
    "Taxi": [{}],
    "PuddleWorld": [{}],
    "Bandit": [{}],
    "ContextualBandit": [{"dimension": 24, "arms": 8}],
    "DriftingBandit": [{}],
    "Recall": [{"delay": 3, "cues": 3}],
    "Catch": [{}],
    "Crossing": [{}],
    "Blackjack": [{}],
    "LinearQuadratic": [
        {"dimension": 2, "irrelevant": 2},
        {"dimension": 4, "controls": 2, "discrete": True},
        {"dimension": 6, "controls": 2, "reward_delay": 3},
        {"dimension": 8, "controls": 3},
        {"dimension": 12, "controls": 3, "discrete": True},
        {"dimension": 16, "controls": 4, "irrelevant": 48},
        {"dimension": 32, "controls": 8},
    ],
    "MountainCar": [{}, _RESCALED, {"observation_noise": 0.02}],
    "MountainCarContinuous": [{}, {"irrelevant": 3}],
    "CartPole": [{}, {"irrelevant": 20, **_RESCALED}, {"hidden": [1, 3]}],
    "Acrobot": [{}, {"hidden": [4, 5]}],
    "Pendulum": [{}, {"irrelevant": 4, **_NOISY}, {"irrelevant": 16}, {"hidden": [2]}],
    "Inventory": [{}],
    "QueueAdmission": [{}],
    "MachineReplacement": [{"machines": 3}],
    "Pricing": [{}],
    "Thermostat": [
        {},
        {"rooms": 2, "discrete": False, "reward_every": 4},
        {"rooms": 4, "irrelevant": 8, **_NOISY},
        {"rooms": 6, "discrete": False},
        {"rooms": 12},
    ],
    "Reservoirs": [{}, {"dams": 4, "irrelevant": 10}, {"dams": 5, **_NOISY}, {"dams": 8}, {"dams": 20}],
    "DrugDosing": [
        {},
        {"irrelevant": 8, **_NOISY},
        {"noise": 0.08},
        {"irrelevant": 40},
        {"doses": 4, "hidden": [0, 1]},
    ],
    "Fishery": [
        {"species": 4},
        {"species": 4, "irrelevant": 12, "growth": 0.7},
        {"species": 5, "noise": 0.12},
        {"species": 8},
    ],
    "Steering": [
        {},
        {"discrete": True},
        {"irrelevant": 20},
        {"discrete": True, "bends": 0.02, **_NOISY},
        {"observation_noise": 0.02},
    ],
    "Arm": [
        {"noise": 0.02},
        {"noise": 0.3},
        {"links": 3, "irrelevant": 30},
        {"links": 3, **_NOISY},
        {"links": 4, "noise": 0.1},
        {"links": 7, "noise": 0.1},
    ],
    "Lander": [
        {},
        {"discrete": False, "wind": 0.005},
        {"discrete": False, "wind": 0.01, **_NOISY},
        {"discrete": False, "irrelevant": 6},
        {"discrete": False, "irrelevant": 30},
    ],
}


def suite_tasks() -> list[Source]:
    return [find(f"advisor/{family}-v0", options) for family, variants in VARIANTS.items() for options in variants]
