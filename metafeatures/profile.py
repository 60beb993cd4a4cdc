"""A task's measured metafeatures."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

lazy import pandas as pd

from metafeatures.features import FEATURES
from metafeatures.notes import HIDDEN_STATE_GAIN, Note


@dataclass(frozen=True)
class Profile:
    """`metafeatures.FEATURES` gives each one's meaning. None is "not measured", and `notes` says why."""

    state_dimension: int
    input_count: int
    action_dimension: int
    continuous_actions: int
    action_values: int
    action_bits: float
    step_seconds: float
    grid_inputs: int = 0
    goal_inputs: int = 0
    state_bits: float | None = None
    entropy: float | None = None
    controllability: float | None = None
    forward_controllability: float | None = None
    action_effect: float | None = None
    noise_share: float | None = None
    action_share: float | None = None
    return_effect: float | None = None
    lookahead_signal: float | None = None
    reward_variance: float | None = None
    risk: float | None = None
    reward_sparsity: float | None = None
    reward_delay: float | None = None
    episode_length: float | None = None
    termination_share: float | None = None
    effective_dimension: float | None = None
    smoothness: float | None = None
    coverage: float | None = None
    input_sparsity: float | None = None
    irrelevant_share: float | None = None
    exogenous_share: float | None = None
    hidden_state: float | None = None
    cue_distance: float | None = None
    step_cost: float | None = None
    notes: dict[str, Note] = field(default_factory=dict, repr=False)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Profile:
        notes = {
            name: Note(**note | {"interval": note["interval"] and tuple(note["interval"])})
            for name, note in data["notes"].items()
        }
        return replace(cls(**data), notes=notes)

    @property
    def hides_state(self) -> bool:
        return (self.hidden_state or 0) > HIDDEN_STATE_GAIN

    def _repr_html_(self) -> str:

        return pd.DataFrame(self.rows(), columns=["feature", "value", "meaning"]).to_html(index=False, justify="left")

    def rows(self) -> list[list[str]]:
        """Each feature's name, value and meaning, in words."""

        rows = []
        for name, value in self.values().items():
            note = self.notes.get(name, Note())
            shown = "none" if value is None else f"{value:,.0f}" if value >= 1e4 else f"{value:.3g}"
            spread = f" ({note.interval[0]:.2f} to {note.interval[1]:.2f})" if note.interval else ""
            rows.append(
                [name, shown + spread, f"{FEATURES[name].__doc__}" + (f" ({note.reason})" if note.reason else "")]
            )
        return rows

    def values(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "notes"}

    def to_data(self) -> dict[str, Any]:
        return asdict(self)
