"""What a policy does, as figures."""

import re

import numpy as np
from matplotlib.figure import Figure

from advisor.diagnosis.behaviour import Behaviour
from advisor.envs.actions import action_levels
from advisor.envs.spaces import Space
from advisor.reporting.drawing import COLOURS
from advisor.reporting.phrases import number

_MOST_PARTS, _MOST_BARS, _MOST_LETTERS = 4, 20, 30


def draw_episodes(behaviour: Behaviour, actions: Space) -> Figure:
    """Each input has a row of its own, since their units differ."""
    names = list(behaviour.dependence)[: next(iter(behaviour.episodes.values())).inputs.shape[1]]
    rows, height = len(names) + 2, 0.9 + 0.95 * (len(names) + 2)
    margins = {"left": 0.08, "right": 0.76, "bottom": 0.5 / height, "top": 1 - 0.3 / height, "wspace": 0.08}
    figure = Figure((8.6, height))
    grid = figure.subplots(
        rows, len(behaviour.episodes), sharex="col", sharey="row", squeeze=False, gridspec_kw=margins
    )
    for column, (title, episode) in zip(grid.T, behaviour.episodes.items(), strict=True):
        lines = [*zip(names, episode.inputs.T, column, strict=False), ("Reward so far", episode.rewards, column[-1])]
        lines += [(actions.name_of(i), part, column[-2]) for i, part in enumerate(episode.actions.T[:_MOST_PARTS])]
        for name, values, axes in lines:
            style = {"drawstyle": "steps-post"} if axes is column[-2] else {}
            axes.plot(episode.steps, values, lw=1, marker="." * (len(values) < 20), label=_short(name), **style)
            axes.locator_params(nbins=3)
        column[0].set_title(f"{title}: return {number(episode.total)}")
        column[-1].set_xlabel("Step")
    for axes in grid[:, -1]:
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1, labelspacing=0.1)
    return figure


def draw_actions(behaviour: Behaviour, actions: Space) -> Figure:
    figure = Figure((8.6, 2.8))
    left, right = figure.add_axes((0.08, 0.18, 0.36, 0.78)), figure.add_axes((0.72, 0.18, 0.26, 0.78))
    taken, levels = behaviour.actions, action_levels(actions)
    if len(levels) == 1 and 0 < levels[0] <= _MOST_BARS:
        values = actions.low[0] + np.arange(levels[0])
        left.bar([f"{value:g}" for value in values], (taken == values).mean(axis=0))
        left.set_xlabel(_short(actions.name_of(0)))
    else:
        for i, part in enumerate(taken.T[:_MOST_PARTS]):
            shares, edges = np.histogram(part, _MOST_BARS, (taken.min(), taken.max() + 1e-9 * (1 + abs(taken.max()))))
            left.stairs(shares / len(part), edges, label=_short(actions.name_of(i)), color=COLOURS[i])
        left.legend()
        left.set_xlabel("Value of the action")
    left.set_ylabel("Share of steps")
    right.barh(range(len(behaviour.dependence)), list(behaviour.dependence.values()))
    right.set_yticks(range(len(behaviour.dependence)), list(map(_short, behaviour.dependence)))
    right.set(xlabel="Share of dependence", ylim=(max(len(behaviour.dependence), 4) - 0.4, -0.6))
    return figure


def _short(name: str) -> str:
    """An entry of a Dict goes by its key."""
    name = re.sub(r"^(observation|action)\['(.*?)'\]", r"\2", name)
    return name if len(name) <= _MOST_LETTERS else f"{name[: _MOST_LETTERS - 1]}…"
