"""`report.html`: one page that needs no other file and makes no request."""

import re
from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Any

lazy from jinja2 import Environment, FileSystemLoader, StrictUndefined

from advisor.approximators import APPROXIMATORS
from advisor.exporting.sb3 import has_counterpart
from advisor.learners import LEARNERS
from advisor.reporting.phrases import (
    finding_fields,
    kpi_rows,
    number,
    prediction_line,
    score_line,
    task_line,
    verdict_fields,
)
from advisor.reporting.result import Result
from advisor.reporting.snippet import snippet

_IN_SUMMARY = 5


def render(result: Result, plots: dict[str, bytes], *, whole_page: bool = True) -> str:
    return _template().render(
        result=result,
        whole_page=whole_page,
        task=task_line(result.profile),
        fields=verdict_fields(result),
        kpis=kpi_rows(result.kpis),
        plots=plots,
        snippet=result.policy and snippet(result),
        exports_to_sb3=result.recipe and has_counterpart(result.recipe),
        learners=LEARNERS,
        approximators=APPROXIMATORS,
    )


def summary_in_markdown(result: Result) -> str:
    """For the description of an MLflow run, which shows only its first lines at first."""
    ranked = [f"{each.design.pair}: {prediction_line(each)}" for each in result.ranking.best_of_each_pair()]
    fields = [
        *(("Warning", text) for text in result.warnings),
        *verdict_fields(result),
        *finding_fields(result.findings[:_IN_SUMMARY]),
        ("Task", f"{result.task}: {task_line(result.profile)}"),
        *(("" if place else "Ranking", line) for place, line in enumerate(ranked[:_IN_SUMMARY])),
        *(("Note", note) for note in result.notes[len(result.warnings) :][:_IN_SUMMARY]),
        ("More", "report.html and the plots are under Artifacts"),
    ]
    return "".join(f"\n\n**{label}:** {_literal(text)}" if label else f"; {_literal(text)}" for label, text in fields)


def _literal(text: str) -> str:
    return re.sub(r"[^\w ,.()%+=:;-]|_", lambda found: f"&#{ord(found[0])};", text[:400])


@cache
def _template() -> Any:

    loader = FileSystemLoader(Path(__file__).parent)
    pages = Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=StrictUndefined)
    pages.filters |= {"number": number, "score_line": score_line, "base64": lambda data: b64encode(data).decode()}
    return pages.get_template("report.html.jinja")
