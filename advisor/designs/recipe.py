"""`design.yaml`: a design, and all else that rebuilds its policy."""

from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, CommentedMap
from ruamel.yaml.nodes import MappingNode, Node
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from advisor.checks import whole_number
from advisor.data.columns import Columns, checked_columns
from advisor.designs.design import Design
from advisor.envs import arguments
from advisor.envs.arguments import Arguments
from advisor.envs.info import parse_limits
from advisor.errors import InputError, unknown
from advisor.files import DAMAGE, check_format, parse_yaml, read_at_most, replacing
from advisor.parameters import Parameter
from advisor.preprocessing.scales import Scales

FORMAT = 2
_HEADING = b"# A design from rl-advisor. Its last key is `format`."  # so that a file that was cut off can be told
_MOST_BYTES = 2**24
# Each with its least value.
_WHOLE_NUMBERS = {"max_episode_steps": 1, "episode_limit": 1, "seed": 0, "steps": 1, "planned_steps": 1}
_EXAMPLES = {
    "env": "CartPole-v1",
    "env_name": "shop.py:Shop",
    "transitions": "log.csv",
    "measured_on": "'09af'",
    "start_from": "rules.py:order_up_to",
}
_ARGUMENTS = ("env_kwargs", "reset_options")
_ONLY_IF_SET = (
    "env_name",
    "reset_options",
    "episode_cuts",
    "workers",
    "transitions",
    "columns",
    "held_out",
    "limits",
    "start_from",
)


@dataclass(frozen=True)
class Recipe:
    design: Design
    env: str | None = None  # None for an object that only Python can name
    env_name: str | None = None  # of such an object, to know it again
    env_kwargs: Arguments = field(default_factory=dict)
    reset_options: Arguments = field(default_factory=dict)
    max_episode_steps: int | None = None
    seed: int = 0
    steps: int | None = None
    planned_steps: int | None = None  # the length over which the learner's schedules run
    episode_cuts: list[int] = field(default_factory=list)  # steps at which training had to pause in mid-episode
    workers: list[list[int]] = field(
        default_factory=list
    )  # each step at which their number changes from 1, and to what
    measured_on: str | None = None  # a digest of the task to which the next two belong
    episode_limit: int | None = None
    scales: Scales | None = None
    stochastic: bool | None = None  # whether the policy acts as in training; None to find out which does better
    transitions: str | list[str] | None = None  # the logs that it learned from, in place of the environment
    columns: Columns = field(default_factory=dict)
    held_out: float = 0.0  # the share of their episodes that it did not learn from
    limits: list[str] = field(default_factory=list)  # that it learned under
    start_from: str | None = None  # what it first imitated

    def workers_at(self, step: int) -> int:
        return next((count for start, count in reversed(self.workers) if start <= step), 1)

    @property
    def most_workers(self) -> int:
        return max((count for _, count in self.workers), default=1)

    def to_data(self, keep_dates: bool = False) -> dict[str, Any]:
        data = {name: value for name, value in vars(self).items() if value or name not in _ONLY_IF_SET}
        data |= {name: arguments.to_data(data[name], keep_dates) for name in _ARGUMENTS if name in data}
        if self.workers == [[0, self.most_workers]]:
            data["workers"] = self.most_workers
        data["scales"] = self.scales and self.scales.to_data()
        return data.pop("design").to_data() | data | {"format": FORMAT}

    def save(self, path: Path) -> None:
        yaml, data = YAML(), self.to_data(keep_dates=True)
        yaml.default_flow_style, yaml.width = None, 120
        data["params"] = CommentedMap(data["params"])
        data["params"].fa.set_block_style()
        data |= {name: _with_quotes(data[name]) for name in _ARGUMENTS if name in data}
        with replacing(path) as file:
            file.write(_HEADING + b"\n")
            yaml.dump(data, file)


def _with_quotes(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _with_quotes(member) for key, member in data.items()}
    if isinstance(data, list):
        return list(map(_with_quotes, data))
    return DoubleQuotedScalarString(data) if isinstance(data, str) else data


def read_recipe(path: Path) -> Recipe:
    def check_arguments(root: Node) -> None:
        keys = {str(key.value): value for key, value in root.value} if isinstance(root, MappingNode) else {}
        for name in keys.keys() & _ARGUMENTS:
            # Release 0.1.0 wrote the text "no" without quotes.
            words_are_text = text.startswith(_HEADING) and "format" in keys and keys["format"].value == "1"
            arguments.require_unambiguous(keys[name], name, words_are_text)

    try:
        text = read_at_most(path, _MOST_BYTES)
        data = parse_yaml(text, "It", check_arguments)
        if text.startswith(_HEADING) and not (isinstance(data, dict) and data.get("format")):
            raise InputError("It is cut off before its last key, `format`. If you meant that, delete its first line.")
        return recipe_from_data(data)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def recipe_from_data(data: Any) -> Recipe:
    if not isinstance(data, dict):
        raise InputError("A design must be lines of `key: value`, with at least a learner and an approximator.")
    data = {key: value for key, value in data.items() if value is not None}
    check_format("The design", found := data.pop("format", FORMAT), FORMAT)
    if "checkpoints" in data:  # their name in format 1
        data["episode_cuts"] = data.pop("checkpoints")
    known = [item.name for item in (*fields(Design), *fields(Recipe)[1:]) if item.init]
    for key in data:
        if key not in known:
            raise InputError(f"{unknown('key', key, known)} A learner's parameters go under params.")
    for key in ("learner", "approximator"):
        if key not in data:
            raise InputError(f"The key {key} is missing.")
    design = Design(data.pop("learner"), data.pop("approximator"), data.pop("params", {}))
    if found == 1 and design.learner == "grow-support":  # which then had no bonus
        design = design.with_defaults({"count_bonus": 0.0})
    for key, example in _EXAMPLES.items():
        is_list = key == "transitions" and isinstance(data.get(key), list)
        if not all(isinstance(each, str) for each in (data[key] if is_list else [data.get(key, "")])):
            raise InputError(f"{key} must be like {example}, not {data[key]!r:.80}.")
    data |= {name: _arguments(name, data.get(name, {}), is_tagged=found > 1) for name in _ARGUMENTS}
    for key in data.keys() & _WHOLE_NUMBERS:
        data[key] = whole_number(key, data[key], _WHOLE_NUMBERS[key])
    if found == 1:  # it did not say whether the limit was the user's, or found by the probe
        data["episode_limit"] = data.get("max_episode_steps")
    data["episode_cuts"] = sorted(set(Parameter("episode_cuts", [1000], "", 1).checked(data.get("episode_cuts", []))))
    data["workers"] = worker_changes(data.get("workers", 1))
    data["limits"] = list(map(str, parse_limits("limits", data.get("limits", []))))
    data["columns"] = checked_columns("columns", data.get("columns", {}))
    data["held_out"] = Parameter("held_out", 0.0, "", 0, 0.9).checked(data.get("held_out", 0))
    if "stochastic" in data:
        Parameter("stochastic", False, "").checked(data["stochastic"])
    if "scales" in data:
        data["scales"] = Scales.from_data(data["scales"])
    return Recipe(design, **data)


def worker_changes(workers: Any) -> list[list[int]]:
    """From a number, or from pairs of a step and the number from then on."""
    pairs = workers if isinstance(workers, list) else [[0, workers]]
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise InputError(
            f"workers must be a number, or steps and numbers like [[0, 1], [5000, 4]], not {workers!r:.80}."
        )
    changes = sorted(
        [whole_number("a step in workers", step, 0), whole_number("workers", count, 1)] for step, count in pairs
    )
    return [] if changes == [[0, 1]] else changes


def _arguments(key: str, data: Any, is_tagged: bool) -> Arguments:
    with suppress(*DAMAGE):
        found = arguments.from_data(data) if is_tagged else data
        if isinstance(found, dict) and all(isinstance(name, str) for name in found):
            return found
    raise InputError(f"{key} must map names to values, like {{size: 8}}.")
