"""What a run found."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from advisor.designs.design import Design
from advisor.designs.recipe import Recipe
from advisor.diagnosis.evidence import Finding
from advisor.diagnosis.review import Review
from advisor.evaluation.baselines import Comparison
from advisor.evaluation.estimates import Estimate
from advisor.evaluation.goals import Goal
from advisor.evaluation.scoring import Score, kpi_table
from advisor.policies.policy import Policy
from advisor.tuning.folders import DESIGN_FILE, POLICY_FILE, REPORT_FILE
from metafeatures import Profile
lazy from advisor.tuning.advice import Ranking


@dataclass(repr=False)
class Result:
    env: str
    profile: Profile
    ranking: Ranking
    recipe: Recipe | None = None
    policy: Policy | None = None
    score: Score = field(default_factory=lambda: Score([]))
    goal: Goal = field(default_factory=Goal)
    objective: Score = field(default_factory=lambda: Score([]))  # what was made large, on new episodes or seeds
    baseline: Comparison | None = None
    estimate: Estimate | None = None  # these three are of a search on a log
    log: dict[str, Any] = field(default_factory=dict)
    why: str = ""
    review: Review = field(default_factory=Review)
    test: Score | None = None  # on scenarios that neither training nor selection saw
    test_label: str = ""
    winner: int | None = None  # the number of its trial
    stability: str | None = None
    over_seeds: list[float] = field(default_factory=list)  # the best validation of each trial of the winning design
    best_validation: float | None = None
    stopped_short: bool = False
    random_return: float | None = None
    random_objective: float | None = None  # discounted, if the objective is
    label: str = ""  # the environment with its arguments
    env_kwargs: dict[str, Any] = field(default_factory=dict)  # as stored
    mask_code: str = ""
    records: list[dict[str, Any]] = field(default_factory=list)
    budget: dict[str, float] = field(default_factory=dict)
    env_steps: int = 0
    seconds: float = 0.0
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # those of the notes that are shown before all else
    explanation: dict[str, str] = field(default_factory=dict)
    tracking_uri: str | None = None
    run_id: str | None = None
    folder: Path | None = None

    @property
    def task(self) -> str:
        return self.label or self.env

    @property
    def env_option(self) -> str:
        """For a command on its design, since a file alone may not call a factory."""
        return f" --env {shlex.quote(self.whole_env_name)}" if ":" in self.env and not self.log else ""

    @property
    def whole_env_name(self) -> str:
        """One that holds in any working directory."""
        file, _, name = self.env.rpartition(":")
        return f"{Path(file).resolve()}:{name}" if file.endswith(".py") else self.env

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
    def findings(self) -> list[Finding]:
        return self.review.findings

    @property
    def kpis(self) -> dict[str, dict[str, Any]]:
        return kpi_table(self.score, self.baseline.rule if self.baseline else None, self.review.random)

    @property
    def limits(self) -> list[dict[str, Any]]:
        rows = []
        for limit in self.goal.limits:
            sums = self.score.sums_of(limit.key)
            holds = limit.excess(sums.mean) <= 0 if sums.episodes else None
            rows.append(
                {"key": limit.key, "bound": limit.bound, "mean": sums.mean_return, "ci95": sums.ci95, "holds": holds}
            )
        return rows

    def _test_data(self) -> dict[str, Any] | None:
        if (test := self.test) is None:
            return None
        return {"mean_return": test.mean_return, "ci95": test.ci95, "kpis": kpi_table(test, None, None)}

    def warn(self, text: str) -> None:
        self.notes.insert(len(self.warnings), text)
        self.warnings.append(text)

    def to_data(self) -> dict[str, Any]:
        scores = {"mean_return": self.mean_return, "ci95": self.ci95, "episodes": self.score.episodes}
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
            "findings": [finding._asdict() for finding in self.findings],
            "kpis": self.kpis,
            "limits": self.limits,
            "test": self._test_data(),
            "estimate": self.estimate and self.estimate.to_data(),
            "log": self.log or None,
            "explanation": self.explanation,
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
