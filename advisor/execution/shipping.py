"""An environment on its way to another process, or with the user's files to another machine."""

import io
import os
import pickle
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cloudpickle

from advisor.envs.class_constants import class_constants
from advisor.envs.host import layers
from advisor.envs.own_code import own_files
from advisor.envs.probing import is_rebuilt_by_pickle, refuse_resource
from advisor.envs.spec import EnvSpec, file_named


class CannotShipError(Exception):
    """The environment cannot be rebuilt in another process."""


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        refuse_resource(value)
        return super().reducer_override(value)


@dataclass(frozen=True)
class Shipment:
    env_spec: bytes
    files: dict[Path, bytes] = field(default_factory=dict)
    roots: list[Path] = field(default_factory=list)
    working_folder: Path = field(default_factory=Path.cwd)
    command_line: list[str] = field(default_factory=lambda: sys.argv)

    @classmethod
    def of(cls, env_spec: EnvSpec, with_files: bool) -> Shipment:
        if env_spec.is_instance and any(map(is_rebuilt_by_pickle, layers(env_spec.target))):
            raise CannotShipError("a copy would lose any change made to it")
        env_spec = replace(env_spec, class_constants=class_constants())
        found = (
            own_files(env_spec.target) | own_files(env_spec.baseline) | own_files(env_spec.start) if with_files else {}
        )
        try:
            _Pickler(pickled := io.BytesIO()).dump(_renamed(env_spec, Path("/")) if with_files else env_spec)
        except Exception as error:
            raise CannotShipError(str(error)) from None
        return cls(pickled.getvalue(), {file: file.read_bytes() for file in found}, list(dict.fromkeys(found.values())))

    def unpack(self, scratch: Path) -> EnvSpec:
        """On a shared disk the files are used in place, where they find their data."""
        in_place = all(os.access(file, os.R_OK) and file.read_bytes() == code for file, code in self.files.items())
        if not in_place:
            for file, code in self.files.items():
                _under(scratch, file).parent.mkdir(parents=True, exist_ok=True)
                _under(scratch, file).write_bytes(code)
        elif self.files and os.access(self.working_folder, os.X_OK):
            os.chdir(self.working_folder)
        sys.argv = self.command_line  # and not that of a Dask worker
        sys.path[:0] = [str(root if in_place else _under(scratch, root)) for root in self.roots]
        try:
            env_spec = pickle.loads(self.env_spec)
        except Exception as error:
            raise CannotShipError(str(error)) from None
        return env_spec if in_place else _renamed(env_spec, scratch)


def _under(folder: Path, path: Path) -> Path:
    return folder / path.relative_to(path.anchor)


def _renamed(env_spec: EnvSpec, folder: Path) -> EnvSpec:
    def moved(target: Any) -> Any:
        file = file_named(target)
        return f"{_under(folder, file)}:{target.rpartition(':')[2]}" if file else target

    return replace(
        env_spec, target=moved(env_spec.target), baseline=moved(env_spec.baseline), start=moved(env_spec.start)
    )
