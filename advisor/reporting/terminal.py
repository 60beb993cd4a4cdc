"""Results for a person at a terminal. Users' text is never read as markup."""

import math
import shlex
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from advisor.reporting.recommendation import Recommendation
from advisor.trials.goals import DISCOUNTED, ONLINE
from advisor.trials.scoring import Score
from advisor.trials.task import Task
from advisor.trials.trial import Trial
from metafeatures import FEATURES, Profile

_SHOWN = 4


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


@contextmanager
def progress_bar(share_done: Callable[[], float]) -> Iterator[Callable[[str], None]]:
    """Yields a function that names the stage. Without a terminal, each stage is a line."""
    screen = console(stderr=True)
    if not screen.is_terminal:
        yield lambda stage: screen.print(f"{stage}...")
        return
    columns = TextColumn("{task.description:18}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=screen, transient=True, redirect_stdout=False, auto_refresh=False) as progress:
        bar, over = progress.add_task("starting", total=1), threading.Event()

        def redraw() -> None:
            while not over.wait(0.2):
                progress.update(bar, completed=min(share_done(), 0.999), refresh=True)

        threading.Thread(target=redraw, daemon=True).start()
        try:
            yield lambda stage: progress.update(bar, description=stage)
        finally:
            over.set()


def number(value: float | None) -> str:
    if value is None:
        return "none"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def score_line(score: Score, unit: str = "episode") -> str:
    if score.mean_return is None:
        return "not scored: no episode ended in the time allowed"
    interval = f" (95% interval {number(score.ci95[0])} to {number(score.ci95[1])})" if score.ci95 else ""
    return f"{number(score.mean_return)}{interval} over {score.episodes:,} fresh {unit}{'s' * (score.episodes > 1)}"


def task_line(profile: Profile) -> str:
    if profile.state_bits is None or profile.state_bits > 40:
        states = f"{profile.state_dimension} input{'s' * (profile.state_dimension > 1)}"
    else:
        states = f"{2**profile.state_bits:,.0f} discrete states"
    actions = [f"{profile.continuous_actions} continuous"] * (profile.continuous_actions > 0)
    if profile.action_values:
        actions.append(f"{2**profile.action_bits:,.0f} discrete" if profile.action_bits < 40 else "very many discrete")
    plural = "s" * (profile.continuous_actions + math.ceil(profile.action_bits) > 1 or profile.action_values > 1)
    line = f"{states}, {' and '.join(actions)} action{plural}"
    line += "; hidden state" * profile.hides_state
    if profile.entropy is None or profile.controllability is None:
        return f"{line}; entropy not measured: {profile.notes['entropy'].reason}"
    chance = "deterministic" if profile.entropy < 0.005 else "stochastic"
    return f"{line}; {chance} (entropy {profile.entropy:.2f} bits), controllability {profile.controllability:.2f}"


def show_fields(fields: list[tuple[str, Any]], notes: list[str]) -> None:
    """Lines are left for the terminal to wrap, so that a path or a command can be copied whole."""
    screen = console()
    for label, text in [*fields, *(("Note", note) for note in notes)]:
        screen.print(f"{label:12}", style="bold yellow" if label == "Note" else "bold", end="")
        screen.print(str(text), soft_wrap=True)


def show_table(columns: list[str], rows: list[list[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*row)
    console().print(table)


def show_profile(env: str, profile: Profile, notes: list[str]) -> None:
    show_fields([("Task", f"{env}: {task_line(profile)}")], notes)
    rows = []
    for name, value in profile.values().items():
        note = profile.notes.get(name)
        spread = f" ({note.interval[0]:.2f} to {note.interval[1]:.2f})" if note and note.interval else ""
        reason = f" ({note.reason})" if note and note.reason else ""
        rows.append([name, number(value) + spread, f"{FEATURES[name].__doc__}{reason}"])
    show_table(["feature", "value", "meaning"], rows)


def show_training(task: Task | None, trial: Trial, score: Score, path: str | None, notes: list[str]) -> None:
    steps = f"{trial.steps:,} steps" if trial.steps else f"{trial.planned_steps:,} logged steps"
    fields = [
        ("Task", task.name if task else "a log"),
        ("Design", trial.design),
        (
            "Trained",
            f"{steps} in {trial.train_seconds:.2f} s",
        ),
        ("Stability", trial.stability),
    ]
    show_fields(fields + [("Return", score_line(score))] * bool(path and task) + [("Policy", path)] * bool(path), notes)
    if task and task.counterexample:
        points = trial.curve[:: -max(1, len(trial.curve) // 12)][::-1]
        rows = [[f"{p.steps:,}", *map(number, (p.mean_return, p.weight_norm, p.value_error))] for p in points]
        show_table(["steps", "greedy return", "weight norm", "value error"], rows)


def _further_scores(result: Recommendation) -> list[tuple[str, str]]:
    fields, goal, seeds = [], result.goal, result.over_seeds
    if goal.objective == DISCOUNTED:
        fields.append(("Discounted", f"{score_line(result.objective)}, at gamma={goal.gamma:g}"))
    elif goal.objective == ONLINE:
        fields.append(
            (
                "Online",
                f"{score_line(result.objective, 'seed')}: the mean episode of its first {goal.online_steps:,} steps",
            )
        )
    elif len(seeds) > 1:
        fields.append(
            ("", f"this design validated at {number(min(seeds))} to {number(max(seeds))} on {len(seeds)} seeds")
        )
    if (compared := result.baseline) and compared.rule.episodes:
        verdicts = {"policy": "the policy wins", "baseline": "your baseline wins", None: "neither is clearly better"}
        fields += [
            ("Baseline", score_line(compared.rule)),
            ("Difference", f"{score_line(compared.difference, 'paired episode')}: {verdicts[compared.winner]}"),
            (
                "Worst 5%",
                f"policy {number(compared.ours.worst_returns)}, baseline {number(compared.rule.worst_returns)}",
            ),
        ]
    return fields


def show_recommendation(result: Recommendation) -> None:
    fields: list[tuple[str, Any]] = [("Task", f"{result.env}: {task_line(result.profile)}")]
    firsts = list({advice.design.pair: advice for advice in reversed(result.ranking)}.values())
    firsts.sort(key=result.ranking.index)
    for place, advice in enumerate(firsts[:_SHOWN]):
        predicted = "no record" if advice.score is None else f"predicted score {advice.score:.2f}"
        fields.append(("" if place else "Ranking", f"{place + 1}. {advice.design.pair:26}{predicted}"))
    if design := result.design:
        fields += [("Recommended", design.pair), ("", design.settings())]
        reasons = next(advice.reasons for advice in firsts if advice.design.pair == design.pair)
        among = "so far" if result.stopped_short else f"of {len(result.records)} trials"
        won = [f"gave the best policy {among}"] * bool(result.policy)
        fields += [("" if place else "Why", reason) for place, reason in enumerate(won + reasons[:2])]
    if result.policy:
        unscored = f"not scored on fresh episodes; its best validation was {number(result.best_validation)}"
        fields.append(("Return", unscored if result.stopped_short else score_line(result.score)))
        if result.random_return is not None:
            fields.append(("", f"random play gets {number(result.random_return)}"))
        fields += _further_scores(result)
    fields.append(("Spent", f"{result.env_steps:,} environment steps in {result.seconds:.1f} s"))
    data = result.to_data()
    fields += [(name.capitalize(), data[name]) for name in ("policy", "design") if data[name]]
    if result.tracking_uri:
        local = result.tracking_uri.startswith("sqlite:")
        command = f"MLFLOW_DISABLE_TELEMETRY=true mlflow ui --backend-store-uri {shlex.quote(result.tracking_uri)}"
        fields.append(("MLflow", command if local else f"{result.tracking_uri}, run {result.run_id}"))
    elif data["design"] and not result.policy:
        fields.append(("Train it", f"advisor train {shlex.quote(data['design'])}"))
    show_fields(fields, result.notes)
