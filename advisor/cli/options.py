"""Options that commands share, and their output."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from advisor.errors import InputError
lazy from advisor.envs.arguments import parse_argument
lazy from advisor.files import parse_yaml
lazy from advisor.tuning.request import Request

_ENV_HELP = "A Gymnasium id, module:Id, module:Class or path/to/file.py:Class."
_ENVIRONMENT, _DESIGN, _LOG = "Environment", "Design", "Log"

Env = Annotated[str, Option(help=_ENV_HELP, rich_help_panel=_ENVIRONMENT, show_default=False)]
OptionalEnv = Annotated[str | None, Option(help=_ENV_HELP, rich_help_panel=_ENVIRONMENT)]
Envs = Annotated[list[str] | None, Option(help=f"{_ENV_HELP} Default: the suite.", rich_help_panel=_ENVIRONMENT)]
EnvKwargs = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="An argument of the environment.", rich_help_panel=_ENVIRONMENT)
]
ResetOptions = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="An option of its reset.", rich_help_panel=_ENVIRONMENT)
]
MaxEpisodeSteps = Annotated[
    int | None, Option(min=1, help="The limit on an episode's steps.", rich_help_panel=_ENVIRONMENT)
]
StepTimeout = Annotated[
    float,
    Option(min=1e-3, max=1e7, help="Seconds without an answer after which it has hung.", rich_help_panel=_ENVIRONMENT),
]
Learners = Annotated[list[str] | None, Option(help="Allow only these learners.", rich_help_panel=_DESIGN)]
Approximators = Annotated[list[str] | None, Option(help="Allow only these approximators.", rich_help_panel=_DESIGN)]
Learner = Annotated[str | None, Option(help="See `advisor list learners`.", rich_help_panel=_DESIGN)]
Approximator = Annotated[str | None, Option(help="See `advisor list approximators`.", rich_help_panel=_DESIGN)]
Params = Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Set a parameter.", rich_help_panel=_DESIGN)]
ParamRanges = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="Fix a parameter, or search KEY=LOW..HIGH.", rich_help_panel=_DESIGN),
]
Baseline = Annotated[
    str | None,
    Option(metavar="FILE.py:NAME|POLICY", help="Your present rule or policy, to score on the same episodes."),
]
Limits = Annotated[
    list[str] | None, Option("--limit", metavar="'KEY<=VALUE'", help="Bound the mean of an episode's sum of info[KEY].")
]
StartFrom = Annotated[
    str | None, Option(metavar="FILE.py:NAME|POLICY|LOG", help="Imitate this first, then improve on it.")
]
Transitions = Annotated[
    list[str] | None,
    Option(
        metavar="LOG", help="A CSV, Excel or Parquet log, or minari:ID. Repeat it for several.", rich_help_panel=_LOG
    ),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="ROLE=NAME[,NAME]...",
        help="The log's columns for observation, action, reward, next_observation, terminated, episode, time, "
        "probability or mask.",
        rich_help_panel=_LOG,
    ),
]
WorkerCount = Annotated[int | None, Option(help="Worker processes. Default: one a core, up to 8, or a cluster's all.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]
Knowledge = Annotated[Path | None, Option(help="Add the records that `advisor benchmark` wrote here.")]
Seed = Annotated[int, Option(help="Seed of all randomness.")]
Out = Annotated[Path | None, Option(help="Folder for the results. Default: runs/<env>-<time>.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]


def request_from(given: dict[str, Any], **more: Any) -> Request:
    """A command's parameters are named as the request's fields are."""
    fields = {name: value for name, value in given.items() if name in Request.__dataclass_fields__}
    fields |= {name: env_arguments(given.get(name)) for name in ("env_kwargs", "reset_options", "test_kwargs")}
    fields["params"] = _parameters(given.get("param"))
    fields["transitions"], fields["columns"] = given.get("transitions") or None, {}
    for role, names in _pairs(given.get("columns")):
        fields["columns"].setdefault(role, []).append(names)
    return Request(**fields | more)


def _parameters(texts: list[str] | None) -> dict[str, Any]:
    """Parameters, each value read as YAML. Their declarations say which type is meant."""
    return {key: parse_yaml(value, f"The value of {key}") for key, value in _pairs(texts)}


def env_arguments(texts: list[str] | None) -> dict[str, Any]:
    return {key: parse_argument(key, value) for key, value in _pairs(texts)}


def _pairs(texts: list[str] | None) -> Iterator[tuple[str, str]]:
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            shown = re.sub(r"(?s)[:= ].*", "...", text)  # the rest may be a password
            raise InputError(f"{shown!r} must have the form KEY=VALUE, such as alpha=0.1.")
        yield key.strip(), value


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))
