"""What there is, from the declarations."""

from typing import Any

from advisor.approximators import LISTED
from advisor.designs.design import approximators_of
from advisor.learners import LEARNERS
from advisor.parameters import Parameter
from advisor.suite.families import FAMILIES


def catalogue() -> dict[str, list[dict[str, Any]]]:
    return {
        "learners": [_item(name, each, approximators=approximators_of(name)) for name, each in LEARNERS.items()],
        "approximators": [_item(name, each) for name, each in LISTED.items()],
        "tasks": [
            {"name": f"advisor/{name}-v0", "group": family.group, "summary": family.summary}
            for name, family in FAMILIES.items()
        ],
    }


def _item(name: str, declared: Any, **more: Any) -> dict[str, Any]:
    return {"name": name, "summary": declared.summary, **more, "parameters": list(map(_described, declared.parameters))}


def _described(parameter: Parameter) -> dict[str, Any]:
    return {
        "name": parameter.name,
        "default": parameter.default,
        "valid": parameter.valid_values(),
        "meaning": parameter.meaning,
    }
