"""`advisor list`."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Argument

from advisor.cli import options
lazy from advisor.api.catalogue import catalogue
lazy from advisor.reporting.terminal import show_table


class Kind(StrEnum):
    learners = "learners"
    approximators = "approximators"
    tasks = "tasks"


def list_catalogue(kind: Annotated[Kind, Argument(show_default=False)], as_json: options.Json = False) -> None:
    """List the learners, the approximators or the suite's tasks."""

    items = catalogue()[kind]
    if as_json:
        options.print_json(items)
    else:
        show_table(list(items[0]), [[_cell(value) for value in item.values()] for item in items])


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return f"{value['name']}={value['default']}" if isinstance(value, dict) else value
