"""What a policy on two inputs does in each state, and what that state is worth."""

from copy import deepcopy
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from advisor.data.dataset import Naming
from advisor.envs.actions import action_units
from advisor.kernels import DoubleTable
from advisor.policies.acting import outputs_at
from advisor.policies.policy import Policy
from advisor.reporting.drawing import COLOURS, short_name, stacked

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
    naming, (figure, rows) = policy.description.naming, stacked(1 + bool(trail), 2.6, sharex=True, sharey=True)
    names = naming.inputs if naming else [space.name_of(0), space.name_of(1)]
    _draw_actions(rows[0], policy, ticks, _decide_everywhere(policy, ticks))
    if trail:
        figure.colorbar(
            rows[1].scatter(*visited.T[:2], 9, visited[:, 2], rasterized=True), label="Return still to come"
        )
    for axes, title in zip(rows, ("What it does", "What each state is worth"), strict=False):
        axes.set(title=title, xlabel=short_name(names[0]), ylabel=short_name(names[1]))
        for axis, name, levels in zip((axes.xaxis, axes.yaxis), names, scales.levels, strict=True):
            axes.locator_params(axis=axis.axis_name, nbins=5, integer=levels > 0)
            _name_ticks(axis, naming, name)
    return figure


def _name_ticks(axis: Any, naming: Naming | None, title: str) -> None:
    if naming and (names := naming.categories.get(title)) and len(names) <= len(COLOURS):
        axis.set_ticks(range(len(names)), [name[:12] for name in names])


def _decide_everywhere(policy: Policy, ticks: list[np.ndarray]) -> DoubleTable:
    """The action's first part, with a row for every value of the second input."""
    actor, found = deepcopy(policy.in_form(stochastic=False).actor), []
    for observation in np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, 2):
        outputs_at(actor, observation)
        found.append(actor.adapter.decoder.action[0])
    return np.reshape(found, (len(ticks[1]), len(ticks[0])))


def _draw_actions(axes: Any, policy: Policy, ticks: list[np.ndarray], actions: DoubleTable) -> None:
    (offset, gain), levels = action_units(policy.interface.actions)[:2], policy.actor.adapter.decoder.levels[0]
    few = 0 < levels <= len(COLOURS)
    look = {"cmap": ListedColormap(COLOURS[:levels]), "vmin": offset - 0.5, "vmax": offset + levels - 0.5}
    shown = axes.pcolormesh(*ticks, offset + gain * actions, rasterized=True, **look if few else {"cmap": "coolwarm"})
    marks = offset + np.arange(levels) if few else None
    naming = policy.description.naming
    name = naming.actions[0] if naming else policy.interface.actions.name_of(0)
    bar = axes.figure.colorbar(shown, ax=axes, label=short_name(name), ticks=marks)
    _name_ticks(bar.ax.yaxis, naming, name)
