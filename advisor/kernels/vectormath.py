"""Single-precision arithmetic that vectorises. A loop that calls libm does not."""

from typing import Any

import numpy as np
from numpy import float32 as f32

from advisor.kernels import helper

EXP_END, TANH_END = 16, 4.97


@helper
def clip(value: Any, low: Any, high: Any) -> Any:
    """NaN passes through."""
    value = low if value < low else value
    return high if value > high else value


@helper
def cos_pi(x: Any) -> Any:
    """cos(πx) within 1e-5, as the Taylor series of the sine after folding x into a quarter turn."""
    t = f32(np.pi) * (f32(0.5) - abs(x - f32(2) * np.rint(x * f32(0.5))))
    s = t * t
    return t * (f32(1) + s * (f32(-1 / 6) + s * (f32(1 / 120) + s * (f32(-1 / 5040) + s * f32(1 / 362880)))))


@helper
def exp_negative(x: Any) -> Any:
    """exp(−x) for x ≥ 0 within 1e-5, as a short series raised to the 32nd power. 0 beyond x = 16."""
    y = exp_series(clip(x, f32(0), f32(EXP_END)))
    return y if x < f32(EXP_END) else f32(0)


@helper
def exp_series(x: Any) -> Any:
    t = x * f32(-1 / 32)
    y = f32(1) + t * (f32(1) + t * (f32(1 / 2) + t * (f32(1 / 6) + t * (f32(1 / 24) + t * f32(1 / 120)))))
    for _ in range(5):
        y = y * y
    return y


@helper
def copy(source: Any, target: Any) -> None:
    """Numba's own slice assignment allocates."""
    for i in range(len(source)):
        target[i] = source[i]


@helper
def fill(target: Any, value: Any) -> None:
    for i in range(len(target)):
        target[i] = value


@helper
def dot(left: Any, right: Any) -> Any:
    total = f32(0)
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@helper
def add_scaled(target: Any, scale: Any, source: Any) -> None:
    for i in range(len(source)):
        target[i] += f32(scale) * source[i]


@helper
def tanh(x: Any) -> Any:
    """Within 1e-4, by the [7/6] Padé approximant, which reaches 1 just past the clip."""
    return tanh_ratio(clip(x, f32(-TANH_END), f32(TANH_END)))


@helper
def tanh_ratio(x: Any) -> Any:
    s = x * x
    above = x * (f32(135135) + s * (f32(17325) + s * (f32(378) + s)))
    return above / (f32(135135) + s * (f32(62370) + s * (f32(3150) + s * f32(28))))


@helper
def is_finite(value: Any) -> bool:
    """Numba's `isfinite` tests x − x, which fast math may fold to 0."""
    return abs(value) < np.inf
