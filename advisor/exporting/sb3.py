"""A Stable-Baselines3 script that trains a design as we would."""

import inspect
import math
from datetime import date, datetime
from pathlib import Path
from pprint import pformat
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec as Registration
from jinja2 import StrictUndefined, Template

from advisor.credentials import secrets_in
from advisor.designs.design import Design
from advisor.designs.recipe import Recipe
from advisor.envs.actions import action_units
from advisor.envs.spec import EnvSpec, file_named, load_target, package_root
from advisor.errors import InputError
from advisor.exporting import wrappers
from advisor.learners.deep.collecting import LEAST_RATE
from advisor.preprocessing import adapter
from advisor.preprocessing.adapter import Adapter
from advisor.preprocessing.scaling import reward_gain
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from advisor.training.following import DEFAULT_STEPS

ALGORITHMS = ("ppo", "dqn", "sac")
_OF_POLICY = ("net_arch", "log_std_init", "ortho_init")
_OURS = {"action_grid", "ordered_actions", "double", "activation_fn", *(each.name for each in adapter.PARAMETERS)}
# These must be left as they are by default.
_WITHOUT_COUNTERPART = {
    *("recompute_advantage", "shared_network", "layer_norm", "critic_norm", "policy_delay"),
    *("updates_per_step", "hindsight", "count_bonus"),
}
_ACTIVATIONS = {"relu": "ReLU", "tanh": "Tanh"}


def has_counterpart(recipe: Recipe) -> bool:
    try:
        require_counterpart(recipe)
    except InputError:
        return False
    return True


def require_counterpart(recipe: Recipe) -> None:
    design, params = recipe.design, recipe.design.params
    if recipe.limits or recipe.start_from:
        raise _no_counterpart("limits or start_from", "Delete that from the design to export the rest.")
    if design.learner not in ALGORITHMS or design.approximator != "mlp":
        options = "--learner ppo --learner dqn --learner sac --approximator mlp"
        raise _no_counterpart(design.pair, f"To tune among those that it has, run `advisor recommend` with {options}.")
    names = set(_WITHOUT_COUNTERPART)
    if params.get("lr_schedule") == "adaptive":
        names.add("lr_schedule")
    if design.learner != "ppo":  # there, several environments change how often it learns
        names.add("n_envs")
    if changed := [name for name, each in design.parameters.items() if name in names and params[name] != each.default]:
        parts = ", ".join(f"{name}={params[name]}" for name in changed)
        raise _no_counterpart(parts, "Delete that from the design to export the rest.")


def write_script(handle: EnvHandle, task: Task, recipe: Recipe) -> str:
    design, params, actions = recipe.design, recipe.design.params, task.interface.actions
    if not isinstance(handle.env, gym.Env):
        raise _no_counterpart("an environment that is not a gymnasium.Env", "Derive yours from that class.")
    if handle.left_out_wrappers:
        raise _no_counterpart(f"leaving out {handle.left_out_wrappers[0]}", "Export a factory that lacks it.")
    if task.interface.masked:
        raise _no_counterpart("action masks", "MaskablePPO in sb3-contrib has them.")
    if actions.nesting != 0:
        raise _no_counterpart("a Dict or Tuple of actions", "Flatten it in a wrapper.")
    own = design.build_adapter(task.interface)[0]
    steps, (imports, making, options) = recipe.steps or DEFAULT_STEPS, _making(handle.env_spec, task.limit)
    calls = _wrapping(design, task, own)
    if options:
        calls = {"ResetOptions": {"options": options}} | calls
    tracks = {"norm_obs": params["scaling"] == "running" and not task.interface.observations.categorical.all()}
    tracks |= {"norm_reward": params["reward_scaling"] == "running"}
    template = Path(__file__).with_name("sb3.py.jinja").read_text(encoding="utf-8")
    return Template(template, trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined).render(
        imports=imports,
        steps=f"{math.ceil(steps / params['action_repeat']):_}",
        seed=recipe.seed,
        environments=params["n_envs"],
        wrapper_sources=[inspect.getsource(getattr(wrappers, name)) for name in calls if hasattr(wrappers, name)],
        making=making,
        wrapping=[_call(name, arguments) for name, arguments in calls.items()],
        algorithm=design.learner.upper(),
        normalising=", ".join(_keywords(tracks | {"gamma": params["gamma"]})) if any(tracks.values()) else "",
        saves_moments=tracks["norm_obs"],
        arguments=_arguments(design, (recipe.planned_steps or steps) / steps),
        double=params.get("double"),
        deterministic=not recipe.stochastic,
    )


def _no_counterpart(part: str, remedy: str) -> InputError:
    return InputError(f"Stable-Baselines3 has no counterpart of {part}. {remedy}")


def _making(env_spec: EnvSpec, limit: int) -> tuple[list[str], list[str], str]:
    """The imports, the lines that make the environment, and its reset's options. Users' text is only literals."""
    target = load_target(env_spec.target) if isinstance(env_spec.target, str) else env_spec.target
    module, _, attribute = env_spec.name.rpartition(":")
    imports = ["from collections import deque", "from importlib import import_module", "from typing import Any"]
    lines = []
    if file := file_named(env_spec.target):
        root = package_root(file)
        module, imports = ".".join(file.relative_to(root).with_suffix("").parts), ["import sys", *imports]
        lines.append(f"sys.path.insert(0, {str(root)!r})")
    kwargs, options = (_mapping(each, imports) for each in (env_spec.kwargs, env_spec.reset_options))
    kwargs = kwargs and f"**{kwargs}"
    if isinstance(target, Registration):
        if not module and target.namespace == "advisor":
            module = "advisor"
        if module:
            lines.append(f"import_module({module!r})")
        lines.append(
            f"env = gym.make({', '.join(filter(None, [repr(target.id), f'max_episode_steps={limit}', kwargs]))})"
        )
    else:
        lines.append(
            f"env = getattr(import_module({module!r}), {attribute!r})" + (f"({kwargs})" if callable(target) else "")
        )
        lines.append(f"env = gym.wrappers.TimeLimit(env, {limit})")
    imports = [line for line in dict.fromkeys(imports) if "import_module" not in line or module]
    return [*imports, "", "import gymnasium as gym", "import numpy as np"], lines, options


def _mapping(arguments: dict[str, Any], imports: list[str]) -> str:
    pairs = ", ".join(f"{name!r}: {_argument(name, value, imports)}" for name, value in arguments.items())
    return pairs and f"{{{pairs}}}"


def _argument(name: str, value: Any, imports: list[str]) -> str:
    """The source of one argument. A secret is read from the script's own environment. Adds the imports needed."""
    if any(secrets_in(value, name)):
        imports[:0] = ["import json", "import os"]
        variable = f"os.environ[{name.upper()!r}]"
        return variable if isinstance(value, str) else f"json.loads({variable})"
    return _literal(name, value, imports)


def _literal(name: str, value: Any, imports: list[str]) -> str:
    if isinstance(value, dict):
        pairs = (f"{_literal(name, key, imports)}: {_literal(name, each, imports)}" for key, each in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        members = [_literal(name, each, imports) for each in value]
        return f"[{', '.join(members)}]" if isinstance(value, list) else f"({''.join(f'{each}, ' for each in members)})"
    if isinstance(value, np.ndarray):
        return f"np.array({_literal(name, value.tolist(), imports)}, {str(value.dtype)!r})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, Path):
        imports.insert(0, "import pathlib")
        return f"pathlib.Path({str(value)!r})"
    if type(value) in (date, datetime):
        imports.insert(0, "import datetime")
        return f"datetime.{type(value).__name__}.fromisoformat({value.isoformat()!r})"
    if value is None or isinstance(value, np.generic) or type(value) in (bool, int, float, str):
        return repr(value)
    raise InputError(f"A script cannot hold the argument {name}, which is a {type(value).__name__}.")


def _wrapping(design: Design, task: Task, own: Adapter) -> dict[str, dict[str, str]]:
    """Each wrapper, innermost first, with the source of its arguments."""
    coder, levels, params = own.observations, own.decoder.levels.tolist(), design.params
    counts = np.diff([*coder.starts, coder.width])
    calls = {
        "Inputs": {
            "paths": repr([part.path for part in task.interface.observations.parts]),
            "numbers": _rows(coder.numbers, coder.centre, coder.gain, coder.limit),
            "categories": _rows(coder.categories, coder.first, counts),
        },
        "Actions": {"space": _space(levels), "units": _rows(*action_units(task.interface.actions).reshape(-1, 5).T)},
    }
    if params["action_repeat"] > 1:
        calls["ActionRepeat"] = {"steps": repr(params["action_repeat"])}
    if params["history"] > 1:
        calls["History"] = {"length": repr(params["history"]), "levels": repr(levels)}
    if len(own.decoder.grid) and (len(levels) > 1 or not levels[0]):
        calls["ActionGrid"] = {"grid": _rows(*own.decoder.grid.T)}
    if params.get("ordered_actions") and any(levels):
        calls["OrderedActions"] = {"levels": repr(levels)}
    if (gain := reward_gain(own.rewards)) != 1:
        calls["gym.wrappers.TransformReward"] = {"func": f"lambda reward: {gain!r} * reward"}
    return calls


def _space(levels: list[int]) -> str:
    if not any(levels):
        return f"gym.spaces.Box(-1, 1, ({len(levels)},), np.float32)"
    return f"gym.spaces.Discrete({levels[0]})" if len(levels) == 1 else f"gym.spaces.MultiDiscrete({levels})"


def _rows(*columns: np.ndarray) -> str:
    return pformat(list(zip(*(column.tolist() for column in columns), strict=True)), width=100, compact=True)


def _call(name: str, arguments: dict[str, str]) -> str:
    parts = ["env", *(f"{key}={text}".replace("\n", "\n" + " " * (len(key) + 5)) for key, text in arguments.items())]
    line = f"{name}({', '.join(parts)})"
    return line if len(line) < 100 else f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + ")"


def _arguments(design: Design, planned_share: float) -> list[str]:
    """`planned_share` is the length of our schedules over that of the run."""
    left_out = _OURS | _WITHOUT_COUNTERPART | {"n_envs", "lr_schedule", "desired_kl"}
    params, schedule = {name: value for name, value in design.params.items() if name not in left_out}, []
    if design.params.get("lr_schedule") == "linear":
        share = f"max(1 - (1 - left) / {planned_share!r}, {LEAST_RATE!r})"
        schedule = [f"learning_rate=lambda left: {params.pop('learning_rate')!r} * {share}"]
    of_policy = _keywords({name: params.pop(name) for name in _OF_POLICY if name in params})
    of_policy.append(f"activation_fn=torch.nn.{_ACTIVATIONS[design.params['activation_fn']]}")
    if "target_kl" in params:
        params["target_kl"] = params["target_kl"] or None
    if "exploration_fraction" in params:
        params["exploration_fraction"] *= planned_share
    return [*schedule, *_keywords(params), f"policy_kwargs=dict({', '.join(of_policy)})"]


def _keywords(values: dict[str, Any]) -> list[str]:
    return [f"{name}={value!r}" for name, value in values.items()]
