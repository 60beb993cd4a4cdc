"""A parameter's one declaration, from which validation, the search space and the listings derive."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, cast

from advisor.errors import InputError, unknown

type Params = dict[str, Any] | frozendict[str, Any]

# The parameters that play each part, in one learner or another.
ROLES = {
    "α, the step size": ("actor_alpha", "alpha", "learning_rate"),
    "λ, how far back credit goes": ("lambda", "gae_lambda"),
    "ε, how much it explores": ("epsilon", "exploration_final_eps", "ent_coef", "temperature", "bonus", "optimism"),
}


@dataclass(frozen=True)
class Span:
    """A range of numbers to search."""

    low: float
    high: float
    log: bool = False

    def __str__(self) -> str:
        return f"{self.low:g}..{self.high:g}"


@dataclass(frozen=True)
class Parameter:
    """The type of `default` is the parameter's type. A list is a list of whole numbers."""

    name: str
    default: Any
    meaning: str
    low: float = 0
    high: float = math.inf
    search: Span | tuple[Any, ...] | None = None
    words: tuple[str, ...] = ()  # the valid strings; beside a finite `high`, numbers are valid too
    needs: dict[str, str] = field(default_factory=dict)  # for some words, the kind of approximator that they need
    when: tuple[str, ...] = ()  # another parameter, then those of its values under which this one has any effect
    only_with: str | None = None  # the kind of approximator without which it does not exist
    kernels: tuple[Any, ...] = ()  # that a design needs only if this is switched on

    def matters(self, params: Params) -> bool:
        return not self.when or params[self.when[0]] in self.when[1:]

    def checked(self, value: Any) -> Any:
        """`value` in this parameter's own type, or an error that names what is valid."""
        if isinstance(self.default, bool):
            if not isinstance(value, bool):
                raise InputError(f"{self.name} must be true or false, not {value!r}.")
            return value
        if isinstance(value, str):
            with suppress(ValueError):  # a number in quotes
                value = float(value)
        if self.words and (isinstance(value, str) or self.high == math.inf):
            if str(value).lower() not in self.words:
                raise unknown(self.name, value, self.words)
            return str(value).lower()
        if isinstance(self.default, list):
            if not isinstance(value, list | tuple):
                raise InputError(f"{self.name} must be a list such as {self.default}, not {value!r}.")
            return [self._number(member, whole=True) for member in value]
        return self._number(value, whole=isinstance(self.default, int))

    def valid_values(self) -> str:
        if isinstance(self.default, bool):
            return "true, false"
        numbers = f"{self.low:g} to {self.high:g}" if self.high < math.inf else f"at least {self.low:g}"
        return ", ".join([*self.words, *([] if self.words and self.high == math.inf else [numbers])])

    def _number(self, value: Any, whole: bool) -> float:
        if isinstance(value, bool) or not isinstance(value, Real) or not abs(cast(float, value)) < 1e300:
            raise InputError(f"{self.name} must be a number ({self.valid_values()}), not {value!r:.80}.")
        number = float(value)
        if not self.low <= number <= self.high:
            nearest = min(max(number, self.low), self.high)
            raise InputError(
                f"{self.name}={value} is out of range ({self.valid_values()}). The nearest valid value is {nearest:g}."
            )
        if whole and not number.is_integer():
            raise InputError(f"{self.name} must be a whole number, such as {round(number)}, not {value}.")
        return int(number) if whole else number
