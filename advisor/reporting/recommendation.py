"""The result of a run as its user gets it: with its plots, its tables and its files."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

lazy import optuna
lazy import pandas as pd

from advisor.checks import as_path
from advisor.files import append_lines, replacing
from advisor.interrupts import uninterrupted
from advisor.reporting import report
from advisor.reporting.phrases import number
from advisor.reporting.result import Result
from advisor.tracking.tracker import Summary
from advisor.tuning import trial_log
from advisor.tuning.folders import DESIGN_FILE, POLICY_FILE, REPORT_FILE, RESULT_FILE, TRIALS_FILE, results_folder
from advisor.tuning.state import State
lazy from advisor.reporting.plots import draw_all
lazy from advisor.tuning.sampling import study_of


@dataclass(repr=False)
class Recommendation(Result):
    search_state: State | None = None

    def __repr__(self) -> str:
        return f"Recommendation({self.task}: {self.design}, mean_return={self.mean_return}, trials={len(self.records)})"

    def _repr_html_(self) -> str:
        return report.render(self, self.plots, whole_page=False)

    @cached_property
    def plots(self) -> dict[str, bytes]:
        """As SVG."""

        return draw_all(self)

    @cached_property
    def study(self) -> optuna.Study | None:
        return study_of(self.search_state) if self.search_state else None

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
        with results_folder(as_path("folder", folder), self.env) as claimed, uninterrupted():
            append_lines(claimed / TRIALS_FILE, trial_log.lines_of(self.records))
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
        page = report.render(self, self.plots)
        with replacing(folder / REPORT_FILE) as file:
            file.write(page.encode(errors="replace"))

    def write_summary(self, folder: Path) -> None:
        with replacing(folder / RESULT_FILE) as file:
            file.write(json.dumps(self.to_data(), indent=1, allow_nan=False).encode())

    def summary(self) -> Summary:
        """For its run in MLflow."""
        data, design, (low, high) = self.to_data(), self.design, self.ci95 or (None, None)
        metrics = self.profile.values() | {key: data[key] for key in ("trials", "env_steps", "seconds")}
        metrics |= {"mean_return": self.mean_return, "ci95_low": low, "ci95_high": high}
        metrics["objective"] = self.objective.mean_return
        if compared := data["baseline"]:
            metrics |= {"baseline_return": compared["mean_return"], "baseline_difference": compared["difference"]}
        if estimate := self.estimate:
            metrics |= {"estimated_return": estimate.mean_return, "logged_return": estimate.logged_return}
        metrics["test_return"] = self.test and self.test.mean_return
        for key, players in self.kpis.items():
            name = re.sub(r"[^A-Za-z0-9_ -]+", "_", key)[:200]  # what MLflow allows
            metrics |= {f"kpi/{name}/{player}": kpi["mean"] for player, kpi in players.items() if kpi}
        params = {"learner": design.learner, "approximator": design.approximator, **design.params} if design else {}

        def write_artifacts(folder: Path) -> None:
            self.write_files(folder)
            for name in ("profile", "ranking", "findings", "kpis"):
                (folder / f"{name}.json").write_text(json.dumps(data[name], indent=2))
            (folder / "plots").mkdir()
            for key, plot in self.plots.items():
                (folder / "plots" / f"{key}.svg").write_bytes(plot)

        description = report.summary_in_markdown(self)
        score = (
            f"estimated return {number(self.estimate.mean_return)}"
            if self.estimate
            else f"return {number(self.mean_return)}"
        )
        headline = f"{design.pair}, {score}" if design and (self.estimate or self.score.episodes) else ""
        can_resume = bool(self.folder and not self.log)
        return Summary(
            params | self.budget,
            metrics,
            self.env_steps,
            description,
            write_artifacts,
            can_resume,
            headline,
            self.winner,
        )
