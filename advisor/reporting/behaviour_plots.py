"""What a policy does, as figures."""

import numpy as np
from matplotlib.figure import Figure

from advisor.diagnosis.behaviour import Behaviour
from advisor.envs.actions import action_levels
from advisor.envs.spaces import Space
from advisor.reporting.drawing import COLOURS, add_legend, short_name, stacked
from advisor.reporting.phrases import number

_MOST_PARTS, _MOST_BARS = 4, 20


def draw_episodes(behaviour: Behaviour, actions: Space) -> Figure:
    """Each input and each part of the action has a row of its own, since their units differ."""
    names = list(behaviour.dependence)[: next(iter(behaviour.episodes.values())).inputs.shape[1]]
    parts = [actions.name_of(i) for i in range(min(actions.size, _MOST_PARTS))]
    figure, rows = stacked(len(names) + len(parts) + 1, 1.05, sharex=True)
    for title, episode in behaviour.episodes.items():
        lines = [*episode.inputs.T, *episode.actions.T[:_MOST_PARTS], episode.rewards]
        for axes, name, values in zip(rows, [*names, *parts, "Reward so far"], lines, strict=True):
            is_whole = not (values % 1).any()
            style = {"drawstyle": "steps-post" if is_whole else "default", "marker": "." * (len(values) < 20)}
            axes.plot(
                episode.steps, values, lw=1, alpha=0.85, label=f"{title}: return {number(episode.total)}", **style
            )
            axes.set_title(short_name(name), loc="left", size=9, pad=2)
            axes.locator_params(axis="y", nbins=3, integer=is_whole)
    rows[-1].set_xlabel("Step")
    rows[-1].locator_params(axis="x", nbins=5, integer=True)
    add_legend(rows[-1])
    return figure


def draw_actions(behaviour: Behaviour, actions: Space) -> Figure:
    figure, (above, below) = stacked(2, 1.9)
    taken, levels = behaviour.actions, action_levels(actions)
    if len(levels) == 1 and 0 < levels[0] <= _MOST_BARS:
        values = actions.low[0] + np.arange(levels[0])
        above.bar(values, (taken == values).mean(axis=0))
        above.locator_params(axis="x", integer=True)
        above.set_xlabel(short_name(actions.name_of(0)))
    else:
        for i, part in enumerate(taken.T[:_MOST_PARTS]):
            shares, edges = np.histogram(part, _MOST_BARS, (taken.min(), taken.max() + 1e-9 * (1 + abs(taken.max()))))
            above.stairs(shares / len(part), edges, label=short_name(actions.name_of(i)), color=COLOURS[i])
        above.legend()
        above.set_xlabel("Value of the action")
    above.set_ylabel("Share of steps")
    below.barh(range(len(behaviour.dependence)), list(behaviour.dependence.values()))
    below.set_yticks(range(len(behaviour.dependence)), list(map(short_name, behaviour.dependence)))
    below.locator_params(axis="x", nbins=4)
    below.set(xlabel="Share of dependence", ylim=(max(len(behaviour.dependence), 4) - 0.4, -0.6))
    return figure
