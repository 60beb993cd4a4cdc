"""Measure anything that fits the `Probeable` protocol."""

from metafeatures.branching import Branches, branch
from metafeatures.features import FEATURES, measure, probe
from metafeatures.profile import Note, Profile
from metafeatures.protocol import Allowance, Probeable
from metafeatures.walking import Walk, random_action, random_walk

__all__ = [
    "FEATURES",
    "Allowance",
    "Branches",
    "Note",
    "Probeable",
    "Profile",
    "Walk",
    "branch",
    "measure",
    "probe",
    "random_action",
    "random_walk",
]
