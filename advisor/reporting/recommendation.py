"""The result of a run, and its files."""

import json
import shlex
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

lazy import optuna
lazy import pandas as pd

from advisor.checks import as_path
from advisor.files import replacing
from advisor.reporting import report
from advisor.storage import trial_log
from advisor.storage.folders import DESIGN_FILE, POLICY_FILE, REPORT_FILE, RESULT_FILE, TRIALS_FILE, results_folder
from advisor.trials.baselines import Comparison
from advisor.trials.design import Design
from advisor.trials.goals import Goal
from advisor.trials.policy import Policy
from advisor.trials.recipe import Recipe
from advisor.trials.scoring import Score
from metafeatures import Profile
lazy from advisor.reporting.plots import draw_all
lazy from advisor.tuning.advice import Ranking


@dataclass(repr=False)
class Recommendation:
    env: str
    profile: Profile
    ranking: Ranking
    recipe: Recipe | None = None
    policy: Policy | None = None
    score: Score = field(default_factory=lambda: Score([]))
    goal: Goal = field(default_factory=Goal)
    objective: Score = field(default_factory=lambda: Score([]))  # what was made large, on new episodes or seeds
    baseline: Comparison | None = None
    stability: str | None = None
    over_seeds: list[float] = field(default_factory=list)  # the best validation of each trial of the winning design
    best_validation: float | None = None
    stopped_short: bool = False
    random_return: float | None = None
    random_objective: float | None = None  # discounted, if the objective is
    label: str = ""  # the environment with its arguments
    env_kwargs: dict[str, Any] = field(default_factory=dict)  # as stored
    records: list[dict[str, Any]] = field(default_factory=list)
    study: optuna.Study | None = None
    budget: dict[str, float] = field(default_factory=dict)
    env_steps: int = 0
    seconds: float = 0.0
    notes: list[str] = field(default_factory=list)
    tracking_uri: str | None = None
    run_id: str | None = None
    folder: Path | None = None

    def __repr__(self) -> str:
        return f"Recommendation({self.task}: {self.design}, mean_return={self.mean_return}, trials={len(self.records)})"

    def _repr_html_(self) -> str:
        return report.render(self, whole_page=False)

    @cached_property
    def plots(self) -> dict[str, bytes]:
        """As SVG."""

        return draw_all(self)

    @property
    def task(self) -> str:
        return self.label or self.env

    @property
    def env_option(self) -> str:
        """For a command on its design, since a file alone may not call a factory."""
        return f" --env {shlex.quote(self.env)}" if ":" in self.env else ""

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
    def trials(self) -> pd.DataFrame:
        """One row a trial, with a column for each parameter."""

        rows = [
            {key: value for key, value in record.items() if key not in ("params", "accounts")} | record["params"]
            for record in self.records
        ]
        return pd.DataFrame(rows).sort_values("number", ignore_index=True) if rows else pd.DataFrame()

    def save(self, folder: str | Path) -> None:
        """Write design.yaml, policy.npz, trials.jsonl, result.json and report.html into a folder without a result."""
        with results_folder(as_path("folder", folder), self.env) as claimed:
            trial_log.append(claimed / TRIALS_FILE, self.records)
            self.write_winner(claimed)

    def write_winner(self, folder: Path) -> None:
        self.folder = folder
        self.write_files(folder)
        self.write_summary(folder)

    def write_files(self, folder: Path) -> None:
        if self.recipe:
            self.recipe.save(folder / DESIGN_FILE)
        if self.policy:
            self.policy.save(folder / POLICY_FILE)
        page = report.render(self)
        with replacing(folder / REPORT_FILE) as file:
            file.write(page.encode(errors="replace"))

    def write_summary(self, folder: Path) -> None:
        with replacing(folder / RESULT_FILE) as file:
            file.write(json.dumps(self.to_data(), indent=1, allow_nan=False).encode())

    def to_data(self) -> dict[str, Any]:
        scores = {"mean_return": self.mean_return, "ci95": self.ci95}
        stochastic = self.policy and self.policy.stochastic
        details = {"stochastic": stochastic, "stability": self.stability, "over_seeds": self.over_seeds}
        objective = {"name": self.goal.objective, "gamma": self.goal.gamma, "steps": self.goal.online_steps}
        return {
            "env": self.env,
            "env_kwargs": self.env_kwargs,
            "profile": self.profile.to_data(),
            **self.ranking.to_data(),
            "best": self.design.to_data() | scores | details if self.design and self.policy else None,
            "objective": objective | {"value": self.objective.mean_return, "ci95": self.objective.ci95},
            "baseline": self.baseline and self.baseline.to_data(),
            "trials": len(self.records),
            "env_steps": self.env_steps,
            "seconds": self.seconds,
            "policy": str(self.folder / POLICY_FILE) if self.folder and self.policy else None,
            "design": str(self.folder / DESIGN_FILE) if self.folder and self.recipe else None,
            "report": str(self.folder / REPORT_FILE) if self.folder else None,
            "tracking_uri": self.tracking_uri,
            "run_id": self.run_id,
            "notes": self.notes,
        }
