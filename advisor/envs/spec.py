"""Find an environment from any of the ways to name one, and rebuild it in any process."""

import importlib
import importlib.util
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec as Registration

from advisor.envs.arguments import Arguments, in_words
from advisor.envs.blame import users_code
from advisor.envs.class_constants import ClassConstants, set_class_constants
from advisor.envs.info import Limit
from advisor.envs.randomness import seed_globals
from advisor.errors import BrokenEnvironmentError, InputError, unknown
from advisor.watchdog import DEFAULT_TIMEOUT

_EXTRAS = {
    "box2d": 'Install swig and a C++ compiler, and then run: pip install "gymnasium[box2d]"',
    "mujoco": 'Install it with: pip install "gymnasium[mujoco]"',
}
_ALREADY_MADE = "env_kwargs cannot apply to an environment that is already made. Pass its class."


@dataclass(frozen=True)
class EnvSpec:
    """The recipe for an environment."""

    name: str
    target: Any  # a name with a colon, a Registration, a class, a factory or an instance
    kwargs: dict[str, Any] = field(default_factory=dict)
    max_episode_steps: int | None = None
    step_timeout: float = DEFAULT_TIMEOUT
    reset_options: dict[str, Any] = field(default_factory=dict)
    baseline: Any = None  # the user's present rule, which travels with the environment
    start: Any = None  # the rule, policy or log that training starts from
    limits: tuple[Limit, ...] = ()
    named_by_file: bool = False  # and not by the user, so it may be anything at all
    default_limit: int | None = None  # from an earlier run, for an environment that declares no limit
    insists_on_limit: bool = False  # whether it is an error if episodes cannot last for max_episode_steps
    class_constants: ClassConstants = ()  # as they were in the user's process

    @property
    def is_instance(self) -> bool:
        return _is_instance(self.target)

    @property
    def is_text(self) -> bool:
        """Whether a file can name it."""
        return isinstance(self.target, str | Registration)

    @property
    def full_name(self) -> str:
        """With its module, where it is a class or a factory."""
        if self.is_text or self.is_instance:
            return self.name
        module = getattr(self.target, "__module__", "")
        return f"{getattr(sys.modules.get(module), '__file__', None) or module}:{self.name}".rpartition(os.sep)[2]

    @property
    def options(self) -> Arguments:
        """All that makes it one task among those of its environment."""
        more = {"max_episode_steps": self.max_episode_steps, "reset_options": self.reset_options}
        return self.kwargs | {name: value for name, value in more.items() if value}

    @property
    def label(self) -> str:
        return f"{self.name} ({in_words(self.options)})" if self.options else self.name

    def make(self) -> tuple[Any, int | None]:
        """The environment, and the limit on its episodes where one is given or registered."""
        try:
            return self._make()
        except BrokenEnvironmentError as error:
            if not (sys.argv[1:] and isinstance(error.__context__, SystemExit)):
                raise
        with _without_arguments():  # its parser has refused them, so they are those of a notebook or a test runner
            return self._make()

    def _make(self) -> tuple[Any, int | None]:
        seed_globals(0)  # an environment that draws its layout when built is then the same in every worker
        if self.named_by_file:
            _require_harmless_import(self.target)
        with users_code("while it was being imported"):
            target = load_target(self.target) if isinstance(self.target, str) else self.target
        set_class_constants(self.class_constants)
        if self.named_by_file and not _is_environment(target):
            raise InputError(
                f"The file names {self.name}, which is neither a registered id nor an environment class, so it was "
                f"not called. If it is a factory that you trust, name it yourself: --env {shlex.quote(self.name)}"
            )
        if self.kwargs and _is_instance(target):
            raise InputError(_ALREADY_MADE)
        with users_code("while it was being created"):
            if isinstance(target, Registration):
                return _make_registered(target, self.kwargs, self.max_episode_steps)
            env = target if _is_instance(target) else target(**self.kwargs)
        return env, self.max_episode_steps


def find(
    env: Any,
    kwargs: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> EnvSpec:
    """Runs none of the user's code: that happens where the environment is made."""
    if isinstance(env, partial) and not env.args:
        env, kwargs = env.func, env.keywords | dict(kwargs or {})
    if isinstance(env, str):
        if env.endswith(".py"):
            raise InputError(f"Name the class or factory in that file too: {env}:MyEnv.")
        target = env if ":" in env else _registered(env)
        name = getattr(target, "id", env)
    elif _is_instance(env):
        if kwargs:
            raise InputError(_ALREADY_MADE)
        target, name = env, getattr(getattr(env, "spec", None), "id", type(getattr(env, "unwrapped", env)).__name__)
    elif callable(env):
        target, name = env, getattr(env, "__name__", type(env).__name__)
    else:
        raise InputError(f"{env!r:.80} is not an environment. Pass a Gymnasium id, a class, a factory or an instance.")
    insists = max_episode_steps is not None
    return EnvSpec(name, target, dict(kwargs or {}), max_episode_steps, step_timeout, insists_on_limit=insists)


def name_parts(name: str) -> tuple[str | None, str]:
    """Its module's own name, if it has one, and its own: without all that differs between spellings of one name."""
    location, _, own = name.strip().lower().rpartition(":")
    module = re.split(r"[./\\]", location.removesuffix(".py"))[-1] or None
    return module, re.sub(r"(env)?(-v\d+)?$", "", own.rpartition("/")[2])


def is_same_environment(stored: str, name: str) -> bool:
    """A file may have moved, and Python names by its class what the command names by its file."""
    if name in gym.registry and ":" not in stored:
        with suppress(InputError):
            return _registered(stored).id == name
    return name_parts(stored)[1] == name_parts(name)[1]


def file_named(target: Any) -> Path | None:
    location = target.rpartition(":")[0] if isinstance(target, str) else ""
    return Path(location).expanduser().resolve() if location.endswith(".py") else None


def package_root(file: Path) -> Path:
    return next(folder for folder in file.parents if not (folder / "__init__.py").exists())


def _is_instance(target: Any) -> bool:
    return not isinstance(target, type) and hasattr(target, "step") and hasattr(target, "reset")


def _is_environment(target: Any) -> bool:
    if isinstance(target, type):
        return callable(getattr(target, "step", None)) and callable(getattr(target, "reset", None))
    return isinstance(target, Registration | _OldGymId) or _is_instance(target)


def _require_harmless_import(target: Any) -> None:
    """Importing these runs a program, and none of them holds an environment."""
    if not isinstance(target, str):
        return
    file = file_named(target)
    parts = [file.stem] if file else target.rpartition(":")[0].split(".")
    if {"__main__", "setup"}.intersection(parts) or (not file and parts[0] in sys.stdlib_module_names):
        raise InputError(f"The file names {target}, which is not an environment, so it was not called.")


@dataclass(frozen=True)
class _OldGymId:
    name: str

    def __call__(self, **kwargs: Any) -> Any:
        return sys.modules["gym"].make(self.name, **kwargs)


def _registered(name: str, others: tuple[str, ...] = ()) -> Registration:
    """Version and letter case are optional, and so is a namespace that is not needed to tell ids apart."""
    specs = sorted(gym.registry.values(), key=lambda spec: (spec.id == name, not spec.namespace, spec.version or 0))
    for spec in reversed(specs):
        short = spec.id.rpartition("/")[2]
        spellings = (spec.id, spec.id.removesuffix(f"-v{spec.version}"), short, spec.name)
        if name.strip().lower() in map(str.lower, spellings):
            return spec
    raise unknown("environment", name, [*gym.registry, *others])


def module_of(name: str) -> ModuleType:
    return _import_file(file) if (file := file_named(name)) else _import(name.rpartition(":")[0])


def load_target(name: str) -> Any:
    module, attribute = module_of(name), name.rpartition(":")[2]
    found = getattr(module, attribute, None)
    if callable(found) or _is_instance(found):
        return found
    old_gym = sys.modules.get("gym")
    if old_gym and attribute in old_gym.envs.registry:
        return _OldGymId(attribute)
    defined = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
    return _registered(attribute, tuple(defined))


def _import(name: str) -> ModuleType:
    if os.curdir not in sys.path:
        sys.path.append(os.curdir)  # a command, unlike a script, does not see the working directory
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name and f"{name}.".startswith(f"{error.name}."):
            raise InputError(f"There is no module {name!r}. Install it, or name a file: path/to/file.py:Env.") from None
        raise


@cache
def _import_file(path: Path) -> ModuleType:
    """As Python would import it: its neighbours are visible, and in a package so are relative imports."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    root = package_root(path)
    sys.path[:0] = [str(root)]
    sys.path.append(str(path.parent))
    name = ".".join(path.relative_to(root).with_suffix("").parts)
    if root != path.parent:
        return importlib.import_module(name)
    if name in sys.modules:
        name = f"{name}_{abs(hash(path))}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    with _without_arguments():
        spec.loader.exec_module(module)
    return module


@contextmanager
def _without_arguments() -> Iterator[None]:
    arguments, sys.argv = sys.argv, sys.argv[:1]
    try:
        yield
    finally:
        sys.argv = arguments


def _make_registered(spec: Registration, kwargs: dict[str, Any], limit: int | None) -> tuple[Any, int | None]:
    limit = limit or spec.max_episode_steps
    # We check and limit episodes ourselves. Gymnasium's wrappers cost time, and refuse the old API.
    wrapper_limit = limit if spec.additional_wrappers else None
    bare = replace(spec, max_episode_steps=wrapper_limit, order_enforce=False, disable_env_checker=True)
    try:
        return gym.make(bare, **kwargs), limit
    except gym.error.DependencyNotInstalled as error:
        extra = next((extra for extra in _EXTRAS if extra in str(error).lower()), None)
        remedy = _EXTRAS[extra] if extra else str(error)
        raise InputError(f"{spec.id} needs {extra or 'a package'}, which is not installed. {remedy}") from None
