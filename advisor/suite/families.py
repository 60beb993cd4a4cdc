"""The registry of task families. It names their functions, so that registering them imports no compiled code."""

from importlib import import_module
from typing import Any, NamedTuple

lazy from advisor.suite.dynamics import Dynamics


class Family(NamedTuple):
    function: str  # in this package
    limit: int
    group: str  # families that share dynamics share a group, and cross-validation keeps a group together
    summary: str
    twin_of: str | None = None  # the Gymnasium environment that the defaults reproduce

    def make(self, **options: Any) -> Dynamics:
        module, name = self.function.split(".")
        return getattr(import_module(f"advisor.suite.{module}"), name)(**options)


BENCHMARKS = {
    "RandomMDP": Family("random_mdps.random_mdp", 100, "random", "A random table of set entropy and controllability"),
    "Garnet": Family("random_mdps.garnet", 100, "random", "A random table with a set number of successors"),
    "Chain": Family("puzzles.chain", 100, "chain", "A small reward near, and a large one far"),
    "DeepSea": Family("puzzles.deep_sea", 100, "chain", "One rewarding path among exponentially many"),
    "GridWorld": Family("grids.grid_world", 300, "grid", "Cross a grid with random walls"),
    "KeyMaze": Family("grids.key_maze", 300, "grid", "Fetch a key, then reach the goal"),
    "WindyGrid": Family("grids.windy_grid", 300, "grid", "Cross a grid against the wind"),
    "Cliff": Family("grids.cliff", 200, "grid", "Walk along the edge of a cliff"),
    "FrozenLake": Family("toy_text.frozen_lake", 200, "grid", "Cross slippery ice with holes"),
    "Taxi": Family("toy_text.taxi", 200, "grid", "Fetch and deliver a passenger"),
    "PuddleWorld": Family("vehicles.puddle_world", 300, "puddle", "Reach a corner around two puddles"),
    "Bandit": Family("bandits.bandit", 100, "bandit", "Find the best of several noisy arms"),
    "ContextualBandit": Family("bandits.contextual_bandit", 50, "bandit", "The best arm depends on a context"),
    "DriftingBandit": Family("bandits.drifting_bandit", 100, "bandit", "The best arm changes unseen"),
    "Recall": Family("puzzles.recall", 100, "recall", "Remember a cue"),
    "Catch": Family("puzzles.catch", 100, "catch", "Catch a ball, seen as a binary grid"),
    "Crossing": Family("puzzles.crossing", 100, "crossing", "Cross traffic, seen as a binary grid"),
    "Blackjack": Family("toy_text.blackjack", 30, "blackjack", "Stick or hit"),
    "LinearQuadratic": Family(
        "linear_quadratic.linear_quadratic", 100, "linear", "Bring a random linear system to rest"
    ),
    "MountainCar": Family("cars.mountain_car", 200, "car", "Rock a weak car up a hill", "MountainCar-v0"),
    "MountainCarContinuous": Family(
        "cars.continuous_mountain_car", 999, "car", "Rock a car up a hill, paying for fuel", "MountainCarContinuous-v0"
    ),
    "CartPole": Family("poles.cart_pole", 500, "cart", "Balance a pole on a cart", "CartPole-v1"),
    "Acrobot": Family("poles.acrobot", 500, "acrobot", "Swing up two links with a motor between them", "Acrobot-v1"),
    "Pendulum": Family("poles.pendulum", 200, "pendulum", "Swing up a pendulum and hold it", "Pendulum-v1"),
    "Inventory": Family("operations.inventory", 100, "inventory", "Order stock against random demand"),
    "QueueAdmission": Family("operations.queue_admission", 200, "queue", "Keep servers for customers who pay more"),
    "MachineReplacement": Family("operations.machine_replacement", 100, "machines", "Replace machines as they wear"),
    "Pricing": Family("operations.pricing", 100, "pricing", "Sell a fixed stock before a deadline"),
    "Thermostat": Family("processes.thermostat", 96, "thermostat", "Heat rooms at a varying price"),
    "Reservoirs": Family("processes.reservoirs", 96, "reservoirs", "Release water down a cascade of dams"),
    "DrugDosing": Family("processes.drug_dosing", 60, "dosing", "Hold a drug's effect on target"),
    "Fishery": Family("processes.fishery", 100, "fishery", "Harvest stocks without collapsing them"),
    "Steering": Family("vehicles.steering", 200, "steering", "Drive fast and stay in lane"),
    "Arm": Family("vehicles.arm", 50, "arm", "Reach a target with a jointed arm"),
    "Lander": Family("vehicles.lander", 400, "lander", "Set down softly on a pad"),
}
# Their results are known, but they say nothing of users' tasks, so they are not in the knowledge base.
EXAMPLES = {
    "Baird": Family("counterexamples.baird", 100, "counterexample", "Off-policy TD diverges on linear features"),
    "Spiral": Family("counterexamples.spiral", 100, "counterexample", "On-policy TD diverges on a non-linear value"),
    "Chattering": Family("counterexamples.chattering", 100, "counterexample", "SARSA never settles on aliased states"),
    "FlippingPolicy": Family(
        "counterexamples.flipping_policy", 100, "counterexample", "Policy iteration goes in a cycle"
    ),
    "QuadraticGrid": Family("counterexamples.quadratic_grid", 1, "counterexample", "Fitted value iteration diverges"),
    "Gambler": Family("textbook.gambler", 1000, "textbook", "Stake on an unfair coin until 100 or ruin"),
    "DynaMaze": Family("grids.dyna_maze", 10_000, "textbook", "A small maze that pays only at its goal"),
    "RandomWalk": Family("textbook.random_walk", 10_000, "textbook", "Drift left or right; for prediction"),
    "ShortCorridor": Family("textbook.short_corridor", 1000, "textbook", "Only a stochastic policy gets out"),
}
FAMILIES = BENCHMARKS | EXAMPLES
