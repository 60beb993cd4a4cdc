"""Measure a reinforcement-learning task, recommend a learner and an approximator, and tune them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from advisor import suite  # registers the benchmark tasks with Gymnasium
from advisor.errors import BrokenEnvironmentError, InputError
from advisor.interrupts import Interrupted

if TYPE_CHECKING:
    from advisor.api.advising import autotune, recommend
    from advisor.api.estimating import estimate_values
    from advisor.api.exporting import export
    from advisor.api.training import evaluate, probe, run_trial, train
    from advisor.reporting.recommendation import Recommendation
    from advisor.trials.design import Design
    from advisor.trials.policy import Policy, load

__all__ = [
    "BrokenEnvironmentError",
    "Design",
    "InputError",
    "Interrupted",
    "Policy",
    "Recommendation",
    "autotune",
    "estimate_values",
    "evaluate",
    "export",
    "load",
    "probe",
    "recommend",
    "run_trial",
    "suite",
    "train",
]

# Imported on first use, so that `advisor --help` and a program that only loads a policy start quickly.
_HOMES = {
    "api.advising": ("autotune", "recommend"),
    "api.training": ("evaluate", "probe", "run_trial", "train"),
    "api.estimating": ("estimate_values",),
    "api.exporting": ("export",),
    "reporting.recommendation": ("Recommendation",),
    "trials.design": ("Design",),
    "trials.policy": ("Policy", "load"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"advisor.{home}"), name)
    raise AttributeError(f"module 'advisor' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
