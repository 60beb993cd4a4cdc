"""The registry of task families."""

from collections.abc import Callable
from typing import NamedTuple

from advisor.suite.cars import continuous_mountain_car, mountain_car
from advisor.suite.dynamics import Dynamics
from advisor.suite.linear_quadratic import linear_quadratic
from advisor.suite.poles import acrobot, cart_pole, pendulum
from advisor.suite.tabular import grid_world, random_mdp


class Family(NamedTuple):
    make: Callable[..., Dynamics]
    limit: int
    summary: str
    twin_of: str | None = None  # the Gymnasium environment that the defaults reproduce


FAMILIES = {
    "MountainCar": Family(mountain_car, 200, "Rock a weak car up a hill", "MountainCar-v0"),
    "CartPole": Family(cart_pole, 500, "Balance a pole on a cart", "CartPole-v1"),
    "Acrobot": Family(acrobot, 500, "Swing up two links with a motor between them", "Acrobot-v1"),
    "MountainCarContinuous": Family(
        continuous_mountain_car, 999, "Rock a car up a hill, paying for fuel", "MountainCarContinuous-v0"
    ),
    "Pendulum": Family(pendulum, 200, "Swing up a pendulum and hold it", "Pendulum-v1"),
    "GridWorld": Family(grid_world, 300, "Cross a grid with random walls"),
    "RandomMDP": Family(random_mdp, 100, "A random transition table"),
    "LinearQuadratic": Family(linear_quadratic, 100, "Bring a random linear system to rest"),
}
