"""The result of a run, and its files."""

import json
import re
import tempfile
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from advisor.errors import InputError
from advisor.trials.baselines import Comparison
from advisor.trials.design import Design
from advisor.trials.goals import Goal
from advisor.trials.policy import Policy
from advisor.trials.recipe import Recipe
from advisor.trials.scoring import Score
from advisor.tuning.arena import Entry
from metafeatures import Profile

if TYPE_CHECKING:
    import optuna
    import pandas as pd

    from advisor.tuning.advice import Advice

DESIGN_FILE, POLICY_FILE, TRIALS_FILE, RESULT_FILE = "design.yaml", "policy.npz", "trials.jsonl", "result.json"
TRIAL_LOG_FORMAT = 1


@dataclass(repr=False)
class Recommendation:
    env: str
    profile: Profile
    ranking: list["Advice"]
    recipe: Recipe | None = None
    policy: Policy | None = None
    score: Score = field(default_factory=lambda: Score([]))
    goal: Goal = field(default_factory=Goal)
    objective: Score = field(
        default_factory=lambda: Score([])
    )  # what the search made large, on fresh episodes or seeds
    baseline: Comparison | None = None
    stability: str | None = None
    over_seeds: list[float] = field(default_factory=list)  # the best validation of each trial of the winning design
    random_return: float | None = None
    records: list[dict[str, Any]] = field(default_factory=list)
    study: "optuna.Study | None" = None
    env_steps: int = 0
    seconds: float = 0.0
    notes: list[str] = field(default_factory=list)
    tracking_uri: str | None = None
    run_id: str | None = None
    folder: Path | None = None

    def __repr__(self) -> str:
        return f"Recommendation({self.env}: {self.design}, mean_return={self.mean_return}, trials={len(self.records)})"

    @property
    def design(self) -> Design | None:
        return self.recipe.design if self.recipe else None

    @property
    def mean_return(self) -> float | None:
        return self.score.mean_return

    @property
    def ci95(self) -> tuple[float, float] | None:
        return self.score.ci95

    @property
    def trials(self) -> "pd.DataFrame":
        """One row a trial, with a column for each parameter."""
        import pandas as pd

        rows = [
            {key: value for key, value in record.items() if key != "params"} | record["params"]
            for record in self.records
        ]
        return pd.DataFrame(rows).sort_values("number", ignore_index=True) if rows else pd.DataFrame()

    def save(self, folder: str | Path) -> None:
        """Write design.yaml, policy.npz, trials.jsonl and result.json into a folder that holds no earlier result."""
        folder = claim_folder(Path(folder))
        for record in self.records:
            log_trial(folder, record)
        self.write_winner(folder)

    def write_winner(self, folder: Path) -> None:
        self.folder = folder
        if self.recipe:
            self.recipe.save(folder / DESIGN_FILE)
        if self.policy:
            self.policy.save(folder / POLICY_FILE)
        self.write_summary(folder)

    def write_summary(self, folder: Path) -> None:
        (folder / RESULT_FILE).write_text(json.dumps(self.to_data(), indent=1, allow_nan=False), encoding="utf-8")

    def to_data(self) -> dict[str, Any]:
        scores = {"mean_return": self.mean_return, "ci95": self.ci95}
        stochastic = self.policy and self.policy.stochastic
        details = {"stochastic": stochastic, "stability": self.stability, "over_seeds": self.over_seeds}
        objective = {"name": self.goal.objective, "gamma": self.goal.gamma, "steps": self.goal.online_steps}
        return {
            "env": self.env,
            "profile": self.profile.to_data(),
            "ranking": [advice.to_data() for advice in self.ranking],
            "best": self.design.to_data() | scores | details if self.design and self.policy else None,
            "objective": objective | {"value": self.objective.mean_return, "ci95": self.objective.ci95},
            "baseline": self.baseline and self.baseline.to_data(),
            "trials": len(self.records),
            "env_steps": self.env_steps,
            "seconds": self.seconds,
            "policy": str(self.folder / POLICY_FILE) if self.folder and self.policy else None,
            "design": str(self.folder / DESIGN_FILE) if self.folder and self.recipe else None,
            "report": None,
            "tracking_uri": self.tracking_uri,
            "run_id": self.run_id,
            "notes": self.notes,
        }


def trial_record(entry: Entry) -> dict[str, Any]:
    trial = entry.trial
    return {
        "number": entry.number,
        "stage": entry.stage,
        **trial.design.to_data(),
        "seed": trial.seed,
        "steps": trial.steps,
        "train_seconds": trial.train_seconds,
        "diverged": trial.diverged,
        "stability": trial.stability,
        "score": trial.peak if trial.curve else None,
        "curve": [[point.steps, point.mean_return] for point in trial.curve],
        "weight_norms": [point.weight_norm for point in trial.curve],
    }


def log_trial(folder: Path, record: dict[str, Any]) -> None:
    with (folder / TRIALS_FILE).open("a", encoding="utf-8") as log:
        log.write(json.dumps({"format": TRIAL_LOG_FORMAT} | record) + "\n")


def new_folder(env: str) -> Path:
    """runs/<env>-<time>, made now so that no other run can take it."""
    name = re.sub(r"[^\w.-]+", "_", env.rpartition(":")[2].rpartition("/")[2])[:80]
    stem, copy = f"{name}-{datetime.now():%Y%m%d-%H%M%S}", 1
    while True:
        folder = Path("runs", stem if copy == 1 else f"{stem}-{copy}")
        Path("runs").mkdir(exist_ok=True)
        try:
            folder.mkdir()
        except FileExistsError:
            copy += 1
        else:
            return folder


def claim_folder(folder: Path) -> Path:
    """Fail before the work if the results could not be written, or would replace earlier ones."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the results.")
    for name in (DESIGN_FILE, POLICY_FILE, TRIALS_FILE, RESULT_FILE):
        if (folder / name).exists():
            raise InputError(f"{folder} already holds a result ({name}). Choose another folder, or delete that one.")
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder
