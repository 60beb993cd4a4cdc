"""A paused trial as bytes: JSON and arrays, compressed. Only the release that wrote a checkpoint reads it."""

import importlib.metadata
import json
import sys
from compression import zstd
from functools import cache
from typing import Any

import numpy as np

from advisor.designs.design import Design, most_trial_bytes
from advisor.kernels.compiling import Address, Kernel
from advisor.kernels.memory import aligned_copy
from advisor.training.trial import Trial

_NOT_STORED = ("design", "goal", "best", "latest", "team", "_streams", "_team_owner")
# With a checksum: kernels check no index, so the arrays must be the very ones that were written.
_OPTIONS: dict[int, int] = {zstd.CompressionParameter.compression_level: -1, zstd.CompressionParameter.checksum_flag: 1}


def dump(trial: Trial) -> bytes:
    shared: dict[int, tuple[int, Any]] = {}  # each array and generator is stored once, so what is shared stays so

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.random.Generator):
            return {"shared": shared.setdefault(id(value), (len(shared), value))[0]}
        if isinstance(value, np.generic):
            return {"scalar": [value.dtype.name, value.item()]}
        if isinstance(value, Address):
            return {"kernel": _name_of(value.kernel.function)}
        if isinstance(value, tuple):
            return {"tuple": [_name_of(type(value)) if hasattr(value, "_fields") else None, list(map(plain, value))]}
        if isinstance(value, dict):
            return {"dict": {key: plain(member) for key, member in value.items()}}
        return list(map(plain, value)) if isinstance(value, list) else value

    state = {name: plain(value) for name, value in vars(trial).items() if name not in _NOT_STORED}
    values = [value for _, value in shared.values()]
    kinds = [
        [each.dtype.name, each.shape] if isinstance(each, np.ndarray) else each.bit_generator.state for each in values
    ]
    arrays = [
        np.ascontiguousarray(each).reshape(-1).view(np.uint8).data for each in values if isinstance(each, np.ndarray)
    ]
    content = b"".join([json.dumps([state, kinds]).encode(), b"\n", *arrays])
    return _heading(trial.design) + zstd.compress(content, options=_OPTIONS)


def is_whole(checkpoint: bytes, design: Design) -> bool:
    """Not if it is damaged, or from another release."""
    try:
        return checkpoint.startswith(_heading(design)) and bool(_content(checkpoint))
    except zstd.ZstdError, MemoryError:
        return False


def restore(trial: Trial, checkpoint: bytes) -> None:
    content = _content(checkpoint)
    at = content.index(b"\n") + 1
    (state, kinds), shared = json.loads(content[:at]), list[Any]()
    for kind in kinds:
        if isinstance(kind, dict):
            shared.append(np.random.default_rng(0))
            shared[-1].bit_generator.state = kind
        else:
            shared.append(aligned_copy(np.ndarray(kind[1], kind[0], content, at)))
            at += shared[-1].nbytes

    def live(value: Any) -> Any:
        match value:
            case {"shared": place}:
                return shared[place]
            case {"scalar": [dtype, number]}:
                return np.dtype(dtype).type(number)
            case {"kernel": name} if isinstance(kernel := _ours(name), Kernel):
                return kernel.address()
            case {"tuple": [None, members]}:
                return tuple(map(live, members))
            case {"tuple": [name, members]} if issubclass(kind := _ours(name), tuple):
                return kind._make(map(live, members))
            case {"dict": members}:
                return {key: live(member) for key, member in members.items()}
            case dict():
                raise ValueError(value)
        return list(map(live, value)) if isinstance(value, list) else value

    vars(trial).update({name: live(value) for name, value in state.items()})


def _content(checkpoint: bytes) -> bytes:
    frame = checkpoint[checkpoint.index(b"\n") + 1 :]
    if not 0 < (zstd.get_frame_info(frame).decompressed_size or 0) < 2 * most_trial_bytes():
        raise zstd.ZstdError("it is too large")
    return zstd.decompress(frame)


def _heading(design: Design) -> bytes:
    return f"rl-advisor {_release()}: {design.pair} {design.revision}\n".encode()


@cache
def _release() -> str:
    return importlib.metadata.version("rl-advisor")


def _name_of(defined: Any) -> list[str]:
    return [defined.__module__, defined.__name__]


def _ours(name: list[str]) -> Any:
    """Only our own modules are imported. A worker that has just started may not have needed them yet."""
    module, attribute = name
    return vars(importlib.import_module(module) if module.startswith("advisor.") else sys.modules[module])[attribute]
