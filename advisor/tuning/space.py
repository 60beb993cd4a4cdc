"""The designs that the user allows, and the ranges in which they are searched."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

from advisor.designs.design import (
    Design,
    all_pairs,
    known_name,
    log_learners,
    parameters_of,
    require_acting,
    require_log_learner,
)
from advisor.errors import InputError, unknown
from advisor.parameters import Parameter, Params, Span
from metafeatures import Profile


@dataclass(frozen=True)
class SearchSpace:
    """Empty lists allow all. A parameter is fixed by a value, or narrowed by a range such as "0.1..0.5"."""

    learners: list[str] = field(default_factory=list)
    approximators: list[str] = field(default_factory=list)
    params: Params = field(default_factory=dict)
    for_logs: bool = False

    def __post_init__(self) -> None:
        self.pairs()
        if str(self.params.get("model")).lower() == "given":
            raise InputError("model=given would not be a fair contest, so it is only for `train`.")

    def pairs(self) -> list[tuple[str, str]]:
        """Those that have every parameter named, and take its value."""
        learners = [known_name("learner", name) for name in self.learners]
        approximators = [known_name("approximator", name) for name in self.approximators]
        for learner in learners:
            (require_log_learner if self.for_logs else require_acting)(learner)
        named = [
            (learner, approximator)
            for learner, approximator in (all_pairs(log_learners()) if self.for_logs else all_pairs())
            if learner in (learners or [learner]) and approximator in (approximators or [approximator])
        ]
        if not named:
            parameters_of((learners or log_learners())[0], approximators[0])  # raises, with the reason
        known = dict.fromkeys(name for pair in named for name in parameters_of(*pair))
        for name in self.params:
            if name not in known:
                raise unknown("parameter", name, known)
        pairs = [pair for pair in named if self.params.keys() <= parameters_of(*pair).keys()]
        if not pairs:
            raise InputError(f"No one design has all of these parameters: {', '.join(self.params)}.")
        refusals = {pair: self._refusal(pair) for pair in pairs}
        if all(refusals.values()):
            raise InputError(str(refusals[pairs[0]]))
        return [pair for pair in pairs if not refusals[pair]]

    def _refusal(self, pair: tuple[str, str]) -> str | None:
        try:
            self.default(pair)
        except InputError as error:
            return str(error)
        return None

    def default(self, pair: tuple[str, str]) -> Design:
        return self.narrowed(_defaults_of(pair))

    def bears_on(self, design: Design) -> bool:
        """Not if a parameter that the user set has no effect on it, as ε has none on optimistic exploration."""
        named = [design.parameters[name] for name in self.params]
        return all(parameter.matters(design.params) or parameter.when[0] in self.params for parameter in named)

    def narrowed(self, design: Design) -> Design:
        """The nearest design within this space."""
        params = {}
        for name, value in self.params.items():
            span = _span(design.parameters[name], value)
            own = design.params[name]
            params[name] = (
                value if span is None else span.low if isinstance(own, str) else min(max(own, span.low), span.high)
            )
        return design.with_params(params) if params else design

    def ranges(self, design: Design, profile: Profile) -> dict[str, Span | tuple[Any, ...]]:
        discrete_parts = profile.action_dimension - profile.continuous_actions
        matters = {
            "action_grid": profile.continuous_actions,
            "action_repeat": design.params["action_repeat"] > 1 or "action_repeat" in self.params,
            "ordered_actions": profile.action_values > 4 * discrete_parts,
        }
        ranges = {
            name: _span(parameter, self.params[name]) if name in self.params else parameter.search
            for name, parameter in design.parameters.items()
            if matters.get(name, True) and parameter.matters(design.params)
        }
        return {name: search for name, search in ranges.items() if search}


@cache
def _defaults_of(pair: tuple[str, str]) -> Design:
    return Design(*pair)


def _span(parameter: Parameter, value: Any) -> Span | None:
    if not isinstance(value, str) or ".." not in value:
        return None
    try:
        ends = [float(end) for end in value.split("..", maxsplit=1)]
    except ValueError:
        raise InputError(f"{parameter.name}={value} is not a range. Write it as LOW..HIGH, such as 0.1..0.5.") from None
    low, high = map(parameter.checked, ends)
    if low > high:
        raise InputError(f"The range {parameter.name}={value} is empty. Did you mean {high:g}..{low:g}?")
    return Span(low, high, log=low > 0 and isinstance(parameter.search, Span) and parameter.search.log)
