"""`design.yaml`: a design, and all else that rebuilds its policy."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML, CommentedMap

from advisor.adapters.scales import Scales
from advisor.errors import InputError, unknown
from advisor.files import check_format, parse_yaml, replacing
from advisor.parameters import Parameter
from advisor.tasks.source import Source
from advisor.trials.design import Design

FORMAT = 1
_HEADING = b"# A design from rl-advisor. Its last key is `format`."  # so that a file that was cut off can be told
_WHOLE_NUMBERS = {"max_episode_steps": 1, "seed": 0, "steps": 1, "planned_steps": 1}  # each with its least value


@dataclass(frozen=True)
class Recipe:
    design: Design
    env: str | None = None  # None for an object that only Python can name
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    max_episode_steps: int | None = None
    seed: int = 0
    steps: int | None = None
    planned_steps: int | None = None  # the length over which the learner's schedules run
    checkpoints: list[int] = field(default_factory=list)  # steps at which an episode was cut
    scales: Scales | None = None
    stochastic: bool | None = None  # whether the policy acts as in training; None to find out which does better
    transitions: str | None = None  # the log that it learned from, in place of the environment

    def to_data(self) -> dict[str, Any]:
        rest = {
            name: value for name, value in vars(self).items() if name != "design" and (name != "transitions" or value)
        }
        return {"format": FORMAT, **self.design.to_data(), **rest, "scales": self.scales and self.scales.to_data()}

    def save(self, path: Path) -> None:
        yaml, data = YAML(), self.to_data()
        yaml.default_flow_style, yaml.width = None, 120
        data["params"] = CommentedMap(data["params"])
        data["params"].fa.set_block_style()
        data["format"] = data.pop("format")
        with replacing(path) as file:
            file.write(_HEADING + b"\n")
            yaml.dump(data, file)


def naming(recipe: Recipe, source: Source) -> Recipe:
    """With the environment, if text can name it."""
    return replace(recipe, env=source.name, env_kwargs=source.kwargs) if source.is_text else recipe


def read_recipe(path: Path) -> Recipe:
    try:
        text = path.read_bytes()
        data = parse_yaml(text, "It")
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
    check_format("The design", data.pop("format", FORMAT), FORMAT)
    known = [item.name for item in (*fields(Design), *fields(Recipe)[1:]) if item.init]
    for key in data:
        if key not in known:
            raise InputError(f"{unknown('key', key, known)} A learner's parameters go under params.")
    for key in ("learner", "approximator"):
        if key not in data:
            raise InputError(f"The key {key} is missing.")
    design = Design(data.pop("learner"), data.pop("approximator"), data.pop("params", {}))
    for key, kind, example in (
        ("env", str, "CartPole-v1"),
        ("transitions", str, "log.csv"),
        ("env_kwargs", dict, "{size: 8}"),
    ):
        if not isinstance(data.get(key, kind()), kind):
            raise InputError(f"{key} must be like {example}, not {data[key]!r:.80}.")
    for key in data.keys() & _WHOLE_NUMBERS:
        data[key] = whole_number(key, data[key], _WHOLE_NUMBERS[key])
    data["checkpoints"] = sorted(set(Parameter("checkpoints", [1000], "", 1).checked(data.get("checkpoints", []))))
    if "stochastic" in data:
        Parameter("stochastic", False, "").checked(data["stochastic"])
    if "scales" in data:
        data["scales"] = _scales(data["scales"])
    return Recipe(design, **data)


def whole_number(name: str, value: Any, least: int) -> int:
    return Parameter(name, 0, "", least, 2**53).checked(value)


def _scales(data: Any) -> Scales:
    try:
        scales = Scales(**data)
        table = np.array([scales.low, scales.high, scales.bounded, scales.levels, scales.mean, scales.deviation], float)
        sound = np.isfinite(table).all() and (table[1] >= table[0]).all() and (table[5] > 0).all()
        sound &= all(isinstance(count, int) and count >= 0 for count in scales.levels)
        if sound and 0 <= scales.reward < np.inf and set(scales.unused) < set(range(table.shape[1])):
            return scales
    except (TypeError, ValueError, IndexError):
        pass
    raise InputError("The scales are damaged. Delete them, and they will be measured again.")
