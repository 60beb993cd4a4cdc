"""Measure a reinforcement-learning task, recommend a learner and an approximator, and tune them."""

from advisor import suite  # registers the benchmark tasks with Gymnasium
from advisor.errors import BrokenEnvironmentError, InputError
from advisor.interrupts import Interrupted
lazy from advisor.api.advising import autotune, recommend
lazy from advisor.api.comparing import compare
lazy from advisor.api.diagnosing import diagnose
lazy from advisor.api.estimating import estimate_values
lazy from advisor.api.exporting import export
lazy from advisor.api.training import evaluate, make_env, probe, run_trial, train
lazy from advisor.designs.design import Design
lazy from advisor.policies.policy import Policy, load
lazy from advisor.reporting.recommendation import Recommendation

__all__ = [
    "BrokenEnvironmentError",
    "Design",
    "InputError",
    "Interrupted",
    "Policy",
    "Recommendation",
    "autotune",
    "compare",
    "diagnose",
    "estimate_values",
    "evaluate",
    "export",
    "load",
    "make_env",
    "probe",
    "recommend",
    "run_trial",
    "suite",
    "train",
]
