"""What a probe needs of a task, and what it may spend."""

import math
import time
from typing import Any, Protocol

from numpy.typing import NDArray

type Array = NDArray[Any]


class Probeable(Protocol):
    """It may also state its `grid_inputs` and `goal_inputs`."""

    observation_levels: Array  # for each coordinate, how many whole numbers it declares, or 0
    categorical: Array  # which coordinates name a category
    action_levels: Array  # for each part, how many values it has, or 0 for a number in [-1, 1]
    cheap_to_copy: bool  # if not, a replay is tried first

    def reset(self, seed: int) -> Array:
        """The first observation. The same seed and actions should give the same episode."""

    def step(self, action: Array) -> tuple[Array, float, bool, bool]:
        """Observation, reward, terminated, truncated."""

    def mask(self) -> Array:
        """The legal values of the action's discrete parts, end to end."""

    def reseed(self, seed: int) -> None:
        """Change the randomness to come, and nothing else."""

    def save(self) -> Any:
        """The present state for `load`, or None where it cannot be copied. The probe checks that copies are true."""

    def load(self, saved: Any) -> None: ...


class Allowance:
    """Steps and seconds that may be spent, counted from now."""

    def __init__(self, steps: float = math.inf, seconds: float = math.inf) -> None:
        self.steps_left, self._seconds = steps, seconds
        self._deadline = time.monotonic() + seconds
        self._whole: Allowance | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """In another process it starts anew, since that may read another clock."""
        return Allowance, (self.steps_left, self._seconds)

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def exhausted(self) -> bool:
        return self.steps_left < 1 or self.seconds_left <= 0

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self._whole:
            self._whole.spend(steps)

    def share(self, fraction: float) -> Allowance:
        """A part of what is left. What it spends is spent here too."""
        return self.up_to(self.steps_left * fraction, self.seconds_left * fraction)

    def up_to(self, steps: float, seconds: float = math.inf) -> Allowance:
        part = Allowance(min(steps, self.steps_left), min(seconds, self.seconds_left))
        part._whole = self
        return part
