"""What a policy on two inputs does in each state, and what that state is worth."""

from copy import deepcopy
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from advisor.envs.actions import action_units
from advisor.kernels import DoubleTable
from advisor.learners import LEARNERS
from advisor.policies.acting import outputs_at
from advisor.policies.policy import Policy
from advisor.reporting.drawing import COLOURS

_CELLS = 64


def draw_policy(policy: Policy, trail: list[list[float]]) -> Figure | None:
    """None where the action depends on more than the two inputs."""
    space, scales = policy.interface.observations, policy.interface.scales
    if space.size != 2 or policy.design.params["history"] > 1 or policy.interface.masked:
        return None
    visited = np.reshape(trail, (-1, 3))
    ticks = [
        np.unique(np.linspace(low, high, min(levels, _CELLS)).round())
        if levels
        else np.linspace(seen.min(initial=low), seen.max(initial=high), _CELLS)
        for low, high, levels, seen in zip(scales.low, scales.high, scales.levels, visited.T, strict=False)
    ]
    actions, values = _decide_everywhere(policy, ticks)
    has_values, figure = LEARNERS[policy.design.learner].outputs_values, Figure((8.6, 3.4))
    margins = {"left": 0.1, "right": 0.95, "bottom": 0.15, "top": 0.9, "wspace": 0.3}
    left, right = figure.subplots(1, 2, sharex=True, sharey=True, gridspec_kw=margins)
    _draw_actions(left, policy, ticks, actions)
    if has_values:
        shown = right.pcolormesh(*ticks, values, rasterized=True)
        figure.colorbar(shown, ax=right, label="Estimated value", ticks=[values.min(), values.max()])
        shown.colorbar.set_ticklabels(["low", "high"])
    else:
        figure.colorbar(right.scatter(*visited.T[:2], 9, visited[:, 2], rasterized=True), label="Return still to come")
    right.set(title="What each state is worth", xlabel=space.name_of(0))
    left.set(title="What it does", xlabel=space.name_of(0), ylabel=space.name_of(1))
    return figure


def _decide_everywhere(policy: Policy, ticks: list[np.ndarray]) -> DoubleTable:
    """The action's first part and the largest output, each with a row for every value of the second input."""
    actor, found = deepcopy(policy.in_form(stochastic=False).actor), []
    for observation in np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, 2):
        largest = max(outputs_at(actor, observation).tolist())
        found.append((actor.adapter.decoder.action[0], largest))
    return np.transpose(found).reshape(2, len(ticks[1]), len(ticks[0]))


def _draw_actions(axes: Any, policy: Policy, ticks: list[np.ndarray], actions: DoubleTable) -> None:
    (offset, gain), levels = action_units(policy.interface.actions)[:2], policy.actor.adapter.decoder.levels[0]
    few = 0 < levels <= len(COLOURS)
    look = {"cmap": ListedColormap(COLOURS[:levels]), "vmin": offset - 0.5, "vmax": offset + levels - 0.5}
    shown = axes.pcolormesh(*ticks, offset + gain * actions, rasterized=True, **look if few else {"cmap": "coolwarm"})
    marks = offset + np.arange(levels) if few else None
    axes.figure.colorbar(shown, ax=axes, label=policy.interface.actions.name_of(0), ticks=marks)
