"""Optuna's part of a search. Each suggestion comes from a study that is built anew from the state."""

import math
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, create_trial
from optuna.trial import TrialState as Status

from advisor.designs.design import Design
from advisor.parameters import Span
from advisor.tuning.events import SEARCH, Candidate
from advisor.tuning.state import State, TrialState

_BEST_WEIGHED, _LATEST_WEIGHED = 25, 75  # a suggestion costs more the more trials it weighs


def new_study(seed: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=8)
    return optuna.create_study(study_name="rl-advisor", direction="maximize", sampler=sampler)


def suggest_candidate(state: State) -> Candidate:
    trials, origins = state.of_stage(SEARCH), [start.origin or 0 for start in state.stage.candidates]
    earlier = sorted((each for each in trials[:-_LATEST_WEIGHED] if not each.pruned), key=lambda each: each.score)
    study, view = new_study(state.seed + len(state.trials)), _View(state, origins)
    study.add_trials(map(view.told, earlier[-_BEST_WEIGHED:] + trials[-_LATEST_WEIGHED:]))
    asked = study.ask()
    origin = origins[view.names.index(asked.suggest_categorical("design", view.names))]
    start = state.trials[origin]
    design = start.design.with_params(suggest(asked, f"{view.name(origin)}.", start.design, view.ranges[origin]))
    if design.objection(state.task.profile, state.most_steps()):
        design = start.design
    return Candidate(design, start.candidate.seconds_per_step, origin=origin)


def study_of(state: State) -> optuna.Study:
    """With every searched trial that has ended, and as its value the score by which trials are chosen."""
    trials = [each for each in state.trials.values() if each.stage == SEARCH and each.number not in state.open]
    trials = [
        each for each in trials if each.candidate.origin in state.trials and (each.measured.steps or each.failure)
    ]
    view, study = _View(state, sorted({each.candidate.origin or 0 for each in trials})), new_study(state.seed)
    study.add_trials(map(view.told, trials))
    return study


class _View:
    """The ranges around the trials that a search starts from."""

    def __init__(self, state: State, origins: list[int]) -> None:
        self._state, starts = state, {origin: state.trials[origin].design for origin in origins}
        self.names = [self.name(origin) for origin in origins]
        self.ranges = {origin: state.space.ranges(design, state.task.profile) for origin, design in starts.items()}
        self._distributions = {origin: _distributions(design, self.ranges[origin]) for origin, design in starts.items()}

    def name(self, origin: int) -> str:
        return f"{self._state.trials[origin].design.pair} #{origin}"

    def told(self, trial: TrialState) -> FrozenTrial:
        origin = trial.candidate.origin or 0
        name, params = self.name(origin), trial.design.params
        values = {f"{name}.{key}": nearest(search, params[key]) for key, search in self.ranges[origin].items()}
        distributions = {f"{name}.{key}": each for key, each in self._distributions[origin].items()}
        if trial.number in self._state.open:
            status = Status.RUNNING
        elif trial.failure:
            status = Status.FAIL
        else:
            status = Status.PRUNED if trial.pruned or not trial.curve else Status.COMPLETE
        is_scored = status in (Status.COMPLETE, Status.PRUNED) and math.isfinite(trial.score)
        return create_trial(
            state=status,
            value=trial.score if is_scored else None,
            params={"design": name} | values,
            distributions={"design": CategoricalDistribution(self.names)} | distributions,
            intermediate_values={0: trial.score} if is_scored and trial.pruned else {},
            user_attrs={"number": trial.number},
        )


def _distributions(start: Design, ranges: dict[str, Any]) -> dict[str, BaseDistribution]:
    found: dict[str, BaseDistribution] = {}
    for key, search in ranges.items():
        if not isinstance(search, Span):
            found[key] = CategoricalDistribution(search)
        elif isinstance(start.parameters[key].default, int):
            found[key] = IntDistribution(int(search.low), int(search.high), log=search.log)
        else:
            found[key] = FloatDistribution(search.low, search.high, log=search.log)
    return found


def suggest(trial: optuna.Trial, prefix: str, start: Design, ranges: dict[str, Any]) -> dict[str, Any]:
    params = {}
    for key, each in _distributions(start, ranges).items():
        if isinstance(each, IntDistribution | FloatDistribution):
            draw: Any = trial.suggest_int if isinstance(each, IntDistribution) else trial.suggest_float
            params[key] = draw(prefix + key, each.low, each.high, log=each.log)
        else:
            params[key] = trial.suggest_categorical(prefix + key, ranges[key])
    return params


def nearest(search: Span | tuple[Any, ...], value: Any) -> Any:
    """A word, such as sac's "auto", is near no number."""
    if isinstance(search, Span):
        return search.low if isinstance(value, str) else min(max(value, search.low), search.high)
    if value in search:
        return value
    numbers = [] if isinstance(value, str) else [choice for choice in search if not isinstance(choice, str)]
    return min(numbers, key=lambda choice: abs(choice - value), default=search[0])
