"""`advisor list`, from the declarations."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Argument

from advisor.cli import options
from advisor.parameters import Parameter


class Kind(StrEnum):
    learners = "learners"
    approximators = "approximators"
    tasks = "tasks"


def list_catalogue(kind: Annotated[Kind, Argument(show_default=False)], as_json: options.Json = False) -> None:
    """List the learners, the approximators or the suite's tasks."""
    from advisor.reporting.terminal import show_table

    items = catalogue(kind)
    if as_json:
        options.print_json(items)
    else:
        show_table(list(items[0]), [[_cell(value) for value in item.values()] for item in items])


def catalogue(kind: Kind) -> list[dict[str, Any]]:
    from advisor.approximators import LISTED
    from advisor.learners import LEARNERS
    from advisor.suite.families import FAMILIES
    from advisor.trials.design import approximators_of

    if kind is Kind.tasks:
        return [
            {"name": f"advisor/{name}-v0", "group": family.group, "summary": family.summary}
            for name, family in FAMILIES.items()
        ]
    registry: dict[str, Any] = LEARNERS if kind is Kind.learners else LISTED
    return [
        {
            "name": name,
            "summary": item.summary,
            **({"approximators": approximators_of(name)} if kind is Kind.learners else {}),
            "parameters": [_described(parameter) for parameter in item.parameters],
        }
        for name, item in registry.items()
    ]


def _described(parameter: Parameter) -> dict[str, Any]:
    return {
        "name": parameter.name,
        "default": parameter.default,
        "valid": parameter.valid_values(),
        "meaning": parameter.meaning,
    }


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return f"{value['name']}={value['default']}" if isinstance(value, dict) else value
