"""Running normalisers among an environment's wrappers. A fresh copy lacks their statistics, so they are left out."""

from contextlib import ExitStack
from itertools import pairwise
from typing import Any

from advisor.envs.host import layers


def without_normalisers(env: Any, restoring: ExitStack) -> tuple[Any, list[str]]:
    """The outermost layer that is kept, and the names of those that are not. `restoring` puts them back.

    Wrappers that only transform the normalised values, as by clipping, would ruin the raw ones, so they go too.
    """
    kept, left_out, normalised = list[Any](), list[str](), set[str]()
    for layer in reversed(layers(env)):
        if kept and (kind := _normalises(layer)):
            normalised.add(kind)
        elif not normalised or _transforms(layer) not in normalised:
            kept.append(layer)
            continue
        left_out.append(type(layer).__name__)
    for inner, outer in pairwise(kept):
        if outer.env is not inner:
            restoring.callback(setattr, outer, "env", outer.env)
            outer.env = inner
    return kept[-1], left_out


def _normalises(layer: Any) -> str | None:
    """Frozen statistics of observations are the same in a fresh copy. Rewards are always wanted in their own units."""
    held = vars(layer)
    if "return_rms" in held or "ret_rms" in held:
        return "reward"
    return "observation" if "obs_rms" in held and getattr(layer, "update_running_mean", True) else None


def _transforms(layer: Any) -> str | None:
    bases = {base.__name__.removeprefix("Vector") for base in type(layer).__mro__}
    if "RewardWrapper" in bases:
        return "reward"
    if "ObservationWrapper" not in bases:
        return None
    shape = layer.observation_space.shape
    return "observation" if shape is not None and shape == layer.env.observation_space.shape else None
