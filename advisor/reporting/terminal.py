"""Results for a person at a terminal. Users' text is never read as markup."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

lazy from advisor.evaluation.scoring import Score
lazy from advisor.reporting.phrases import (
    finding_fields,
    kpi_rows,
    number,
    prediction_line,
    score_line,
    task_line,
    verdict_fields,
)
lazy from advisor.reporting.result import Result
lazy from advisor.tasks.task import Task
lazy from advisor.training.trial import Trial
lazy from metafeatures import Profile

_SHOWN, _SHOWN_KPIS = 4, 20


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yields a function that takes the stage and the share that is done. Without a terminal, each stage is a line."""
    screen, shown = console(stderr=True), ""
    columns = TextColumn("{task.description:18}", markup=False), BarColumn(), TimeElapsedColumn()
    options: dict[str, Any] = {"transient": True, "redirect_stdout": False, "refresh_per_second": 4}
    with Progress(*columns, console=screen, disable=not screen.is_terminal, **options) as progress:
        bar = progress.add_task("starting", total=1)

        def announce(stage: str, share: float) -> None:
            nonlocal shown
            if stage != shown and not screen.is_terminal:
                screen.print(f"{stage}...")
            progress.update(bar, description=(shown := stage), completed=min(share, 0.999))

        yield announce


def show_fields(fields: list[tuple[str, Any]], notes: list[str]) -> None:
    """Lines are left for the terminal to wrap, so that a path or a command can be copied whole."""
    screen = console()
    for label, text in [*fields, *(("Note", note) for note in notes)]:
        screen.print(f"{label:12}", style="bold yellow" if label in ("Note", "Warning", "Finding") else "bold", end="")
        screen.print(str(text), soft_wrap=True)


def show_table(columns: list[str], rows: list[list[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*row)
    console().print(table)


def show_kpis(kpis: dict[str, dict[str, Any]]) -> None:
    if kpis:
        heading, *rows = kpi_rows(kpis)
        show_table(heading, rows[:_SHOWN_KPIS])
        if len(rows) > _SHOWN_KPIS:
            console().print(f"and {len(rows) - _SHOWN_KPIS} more, which --json gives")


def show_profile(env: str, profile: Profile, notes: list[str]) -> None:
    show_fields([("Task", f"{env}: {task_line(profile)}")], notes)
    show_table(["feature", "value", "meaning"], profile.rows())


def show_training(task: Task | None, trial: Trial, score: Score, path: str | None, notes: list[str]) -> None:
    steps = f"{trial.steps:,} steps" if trial.steps else f"{trial.planned_steps:,} logged steps"
    fields = [
        ("Task", task.name if task else "a log"),
        ("Design", trial.design),
        ("Trained", f"{steps} in {trial.train_seconds:.2f} s"),
        ("Stability", trial.stability(task)),
    ]
    if path and task:
        fields.append(("Return", score_line(score)))
    if path:
        fields.append(("Policy", path))
    show_fields(fields, notes)
    if task and task.counterexample:
        points = trial.curve[:: -max(1, len(trial.curve) // 12)][::-1]
        rows = [[f"{p.steps:,}", *map(number, (p.mean_return, p.weight_norm, p.value_error))] for p in points]
        show_table(["steps", "greedy return", "weight norm", "value error"], rows)


def show_recommendation(result: Result) -> None:
    fields = [("Warning", text) for text in result.warnings]
    fields.append(("Task", f"{result.task}: {task_line(result.profile)}"))
    shown = result.ranking.best_of_each_pair()[:_SHOWN]
    for place, advice in enumerate(shown):
        pair = advice.design.pair.ljust(max(len(each.design.pair) for each in shown))
        fields.append(("" if place else "Ranking", f"{place + 1}. {pair}   {prediction_line(advice)}"))
    data = result.to_data()
    show_fields(fields + finding_fields(result.findings) + verdict_fields(result), [])
    show_kpis(result.kpis)
    fields = [(name.capitalize(), data[name]) for name in ("policy", "design", "report") if data[name]]
    if result.tracking_uri:
        fields.append(("MLflow", f"run {result.run_id}; `advisor ui` shows it"))
    elif data["design"] and not result.policy:
        fields.append(("Train it", f"advisor train {shlex.quote(data['design'])}{result.env_option}"))
    show_fields(fields, result.notes[len(result.warnings) :])
