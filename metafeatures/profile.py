"""A task's measured metafeatures."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Note:
    estimator: str | None = None
    interval: tuple[float, float] | None = None  # 95%
    reason: str | None = None  # why the value is missing, or how to read it


@dataclass(frozen=True)
class Profile:
    """`metafeatures.FEATURES` gives each one's meaning. None is "not measured", and `notes` says why."""

    state_dimension: int
    entropy: float | None
    controllability: float | None
    state_bits: float | None
    input_count: int
    action_dimension: int
    continuous_actions: int
    action_values: int
    action_bits: float
    episode_length: float | None
    termination_share: float | None
    reward_sparsity: float
    step_seconds: float
    notes: dict[str, Note] = field(default_factory=dict, repr=False)

    def values(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "notes"}

    def to_data(self) -> dict[str, Any]:
        return asdict(self)
