"""Measure anything that fits the `Probeable` protocol."""

from metafeatures.features import FEATURES, REVISION, TIMINGS
from metafeatures.measuring import measure_log, measure_spaces, probe, walk_and_measure
from metafeatures.profile import Note, Profile
from metafeatures.protocol import Allowance, Probeable
from metafeatures.walking import Walk, random_action

__all__ = [
    "FEATURES",
    "REVISION",
    "TIMINGS",
    "Allowance",
    "Note",
    "Probeable",
    "Profile",
    "Walk",
    "measure_log",
    "measure_spaces",
    "probe",
    "random_action",
    "walk_and_measure",
]
