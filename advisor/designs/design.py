"""A learner, an approximator and their parameters."""

import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from typing import Any

from advisor.approximators import APPROXIMATORS, LISTED
from advisor.approximators.descent import descent_kernels
from advisor.approximators.interface import KINDS
from advisor.errors import InputError, unknown
from advisor.kernels import DoubleTable
from advisor.learners import ACTING, LEARNERS
from advisor.learners.exploration import STRATEGIES
from advisor.memory import PROCESS_BYTES, memory_limit
from advisor.parameters import Parameter, Params
from advisor.preprocessing import adapter
from advisor.preprocessing.adapter import Adapter, Inputs, Interface
from advisor.preprocessing.decisions import MOST_GRID_ROWS
from metafeatures import Profile

_MEMORY_SHARE = 0.125  # for one trial: several are alive at once, and each is copied between processes
_MOST_ONE_HOT = 100_000


@dataclass(frozen=True)
class Design:
    """Plain data, checked when it is made. Parameters that are left out take their defaults."""

    learner: str
    approximator: str
    params: Params = frozendict()
    stated: frozenset[str] = field(init=False, compare=False, repr=False)  # the parameters that were not left out

    def __post_init__(self) -> None:
        object.__setattr__(self, "learner", known_name("learner", self.learner))
        object.__setattr__(self, "approximator", known_name("approximator", self.approximator))
        declared = parameters_of(self.learner, self.approximator)
        if not isinstance(self.params, Mapping):
            raise InputError(f"params must map names to values, not be {self.params!r:.80}.")
        for name in self.params:
            if name not in declared:
                raise unknown(f"parameter of {self.pair}:", name, declared)
        given = {name: self.params.get(name, parameter.default) for name, parameter in declared.items()}
        object.__setattr__(self, "stated", frozenset(self.params))
        object.__setattr__(self, "params", checked_params(declared, given, self.approximator))
        for name in sorted(self.stated):
            require_effect(declared[name], self.params, self.stated)

    def __str__(self) -> str:
        return f"{self.pair} ({self.settings()})"

    @property
    def pair(self) -> str:
        return f"{self.learner} + {self.approximator}"

    @property
    def parameters(self) -> dict[str, Parameter]:
        return parameters_of(self.learner, self.approximator)

    @property
    def revision(self) -> str:
        return f"{LEARNERS[self.learner].revision}.{APPROXIMATORS[self.approximator].revision}"

    def settings(self) -> str:
        """The parameters that differ from their defaults."""
        changed = {
            name: self.params[name]
            for name, parameter in self.parameters.items()
            if self.params[name] != parameter.default and parameter.matters(self.params)
        }
        words = [
            f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}" for name, value in changed.items()
        ]
        return ", ".join(words) or "defaults"

    def with_params(self, params: Params) -> Design:
        return Design(self.learner, self.approximator, {name: self.params[name] for name in self.stated} | params)

    def with_defaults(self, params: Params) -> Design:
        return self.with_params({name: params[name] for name in (params.keys() & self.params.keys()) - self.stated})

    def changed(self, learner: str | None, approximator: str | None, params: Params) -> Design:
        """Another learner or approximator keeps the parameters that are valid for it."""
        other = Design(learner or self.learner, approximator or self.approximator)
        for name in sorted(self.stated & other.params.keys(), key=lambda name: bool(other.parameters[name].when)):
            with suppress(InputError):
                other = other.with_params({name: self.params[name]})
        return other.with_params(params)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Design:
        return cls(data["learner"], data["approximator"], data["params"])

    def to_data(self) -> dict[str, Any]:
        return {"learner": self.learner, "approximator": self.approximator, "params": dict(self.params)}

    def build_adapter(self, interface: Interface, grid: DoubleTable | None = None) -> tuple[Adapter, Inputs]:
        approximator, squashes = APPROXIMATORS[self.approximator], LEARNERS[self.learner].squashes
        convolves = "convolutional" in approximator.kinds
        return adapter.build_adapter(interface, self.params, approximator.boxed, squashes, grid, convolves=convolves)

    def compile(self) -> None:
        explores = STRATEGIES[self.params["exploration"]].kernels if "exploration" in self.params else ()
        learner, approximator = LEARNERS[self.learner], APPROXIMATORS[self.approximator]
        fits = descent_kernels(approximator) if "epochs" in self.params else approximator.fitting_kernels
        switched_on = [kernel for name, each in self.parameters.items() if self.params[name] for kernel in each.kernels]
        for kernel in (
            *learner.kernels,
            *approximator.kernels,
            *explores,
            *switched_on,
            *(fits if learner.refit else ()),
        ):
            kernel.compile()
        for library in (*learner.libraries, *approximator.libraries):
            import_module(library)

    def misfit(self, profile: Profile) -> str | None:
        """Why its approximator cannot take the inputs of such a task."""
        approximator = APPROXIMATORS[self.approximator]
        if not approximator.boxed and profile.input_count > _MOST_ONE_HOT:
            return f"its categories would need {profile.input_count:,} one-hot inputs"
        return approximator.objection(self.params, profile)

    def objection(self, profile: Profile, steps: float) -> str | None:
        """Why this design cannot run on such a task for so many steps."""
        learner, approximator = LEARNERS[self.learner], APPROXIMATORS[self.approximator]
        if reason := learner.objection(self.params, profile) or self.misfit(profile):
            return reason
        weights, size = self._sizes(profile, steps)
        if "gridded" not in approximator.kinds and weights > learner.most_dense_weights:
            return f"it would solve for {weights:,} weights, and the limit is {learner.most_dense_weights:,}"
        limit = most_trial_bytes()
        return f"it would need {size / 1e9:,.1f} GB, and a trial may use {limit / 1e9:.1f} GB" if size > limit else None

    def require_workers(self, count: int, profile: Profile, steps: float) -> None:
        """Each has a process and the weights of its own, and a share of the stored steps."""
        if not LEARNERS[self.learner].join:
            able = ", ".join(parallel_learners())
            raise InputError(f"{self.learner} cannot share its learning among {count} workers. These can: {able}.")
        for name in self.params.keys() & {"batch_size", "population"}:
            if count > self.params[name]:
                raise InputError(f"{count} workers cannot share a {name} of {self.params[name]}.")
        size, limit = (
            count * (PROCESS_BYTES + self._sizes(profile, 0)[1]) + self._sizes(profile, steps)[1],
            memory_limit(),
        )
        if size > limit:
            raise InputError(f"{count} workers would need {size / 1e9:,.1f} GB, and there are {limit / 1e9:,.1f} GB.")

    def _sizes(self, profile: Profile, steps: float) -> tuple[int, float]:
        """The most weights, and the most bytes."""
        learner, approximator, params = LEARNERS[self.learner], APPROXIMATORS[self.approximator], self.params
        inputs = profile.state_dimension if approximator.boxed else profile.input_count
        if params["history"] > 1:
            inputs = params["history"] * (inputs + profile.action_values + profile.continuous_actions)
        outputs = profile.action_values + 2 * profile.continuous_actions
        if profile.action_dimension > 1:
            outputs = max(outputs, MOST_GRID_ROWS)
        if "action_grid" in params:
            combinations = profile.action_bits + profile.continuous_actions * math.log2(params["action_grid"])
            outputs = min(
                outputs * params["action_grid"], max(outputs, MOST_GRID_ROWS), round(2 ** min(combinations, 40))
            )
        weights = approximator.weight_count(params, inputs, outputs)
        row = (
            8 * (inputs + params.get("hidden_size", 0))
            + 2 * outputs
            + 4 * approximator.row_numbers(params, inputs, outputs)
        )
        rows = min(steps * (1 + params.get("hindsight", 0)), learner.stored_steps(params))
        return weights, 4 * learner.weight_copies(params) * weights + rows * row

    def is_offered(self, profile: Profile) -> bool:
        """Memory only slows learning where nothing is hidden."""
        return (self.params["history"] == 1 and adapter.STATE_SIZE.name not in self.params) or profile.hides_state

    def require_support(self, profile: Profile, steps: float) -> None:
        require_acting(self.learner)
        if reason := self.objection(profile, steps):
            others = [Design(*pair) for pair in all_pairs() if pair != (self.learner, self.approximator)]
            working = [design for design in others if not design.objection(profile, steps)]
            nearest = [design.pair for design in working if design.learner == self.learner] or [
                design.pair for design in working[:4]
            ]
            raise InputError(f"{self.pair} cannot run on this task: {reason}. These can: {', '.join(nearest)}.")


@cache
def most_trial_bytes() -> float:
    return _MEMORY_SHARE * memory_limit()


def require_acting(learner: str) -> None:
    if learner not in ACTING:
        raise InputError(f"{learner} learns only from a log. Give one with --transitions.")


def log_learners() -> list[str]:
    return [name for name, learner in LEARNERS.items() if learner.refit or learner.fit_to_log]


def require_log_learner(learner: str) -> None:
    if learner not in log_learners():
        raise InputError(f"{learner} learns only by acting. These learn from a log: {', '.join(log_learners())}.")


def approximators_of(learner: str) -> list[str]:
    return of_kind(*LEARNERS[learner].needs)


def parallel_learners() -> list[str]:
    return [name for name, learner in LEARNERS.items() if learner.join]


def of_kind(*kinds: str) -> list[str]:
    return [name for name, approximator in LISTED.items() if approximator.kinds.intersection(kinds)]


def require_kind(subject: str, kinds: tuple[str, ...], approximator: str) -> None:
    if APPROXIMATORS[approximator].kinds.isdisjoint(kinds):
        raise InputError(
            f"{subject} cannot work with {approximator}: it needs an approximator that "
            f"{' or '.join(KINDS[kind] for kind in kinds)}. Choose from: {', '.join(of_kind(*kinds))}."
        )


def checked_params(declared: dict[str, Parameter], given: Params, approximator: str) -> Params:
    params = {name: declared[name].checked(value) for name, value in given.items()}
    for name, value in params.items():
        if isinstance(value, str) and value in declared[name].needs:
            require_kind(f"{name}={value}", (declared[name].needs[value],), approximator)
    return frozendict(params)


def require_effect(parameter: Parameter, params: Params, stated: Collection[str]) -> None:
    if not parameter.matters(params) and parameter.when[0] not in stated:
        switch, *values = parameter.when
        raise InputError(f"{parameter.name} has no effect here. Also set {switch} to {' or '.join(values)}.")


def all_pairs(learners: Iterable[str] = tuple(ACTING)) -> list[tuple[str, str]]:
    return [(learner, approximator) for learner in learners for approximator in approximators_of(learner)]


def known_name(kind: str, name: object) -> str:
    """A learner's or approximator's name, in any letter case."""
    if str(name).lower() not in (LEARNERS if kind == "learner" else APPROXIMATORS):
        raise unknown(kind, name, LEARNERS if kind == "learner" else LISTED)
    return str(name).lower()


@cache
def parameters_of(learner: str, approximator: str) -> dict[str, Parameter]:
    own = LEARNERS[learner]
    require_kind(learner, own.needs, approximator)
    declared = (*own.parameters, *APPROXIMATORS[approximator].parameters, *adapter.PARAMETERS)
    defaults = own.defaults | own.pair_defaults.get(approximator, {})
    return {
        item.name: replace(item, default=defaults.get(item.name, item.default))
        for item in declared
        if item.only_with in (None, *APPROXIMATORS[approximator].kinds)
    }
