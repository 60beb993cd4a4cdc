"""What is said beside a feature's value."""

from dataclasses import dataclass

HIDDEN_STATE_GAIN = 0.1  # beyond this, the past is taken to matter


@dataclass(frozen=True)
class Note:
    estimator: str | None = None
    interval: tuple[float, float] | None = None  # 95%
    reason: str | None = None  # why the value is missing, or how to read it
