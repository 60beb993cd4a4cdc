"""The figures of one search. Each function gives none where the search has nothing to show."""

from collections import Counter
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from advisor.evaluation.goals import DISCOUNTED
from advisor.parameters import ROLES
from advisor.reporting.behaviour_plots import draw_actions, draw_episodes
from advisor.reporting.drawing import (
    COLOURS,
    STABILITY_COLOURS,
    add_legend,
    as_svg,
    log_axis,
    plain_label,
    stacked,
    styled,
)
from advisor.reporting.phrases import counted
from advisor.reporting.policy_map import draw_policy
from advisor.reporting.result import Result
from advisor.tuning.state import Record

_FEWEST_SEARCHED, _MOST_CURVES, _MOST_POINTS, _METHODS = 4, 40, 500, 3


def draw_all(result: Result) -> dict[str, bytes]:
    drawers = {
        "neighbours": _neighbours,
        "race": _race,
        "curves": _curves,
        "sensitivity": _sensitivity,
        "stability": _stability,
        "policy": lambda result: draw_policy(result.policy, result.score.trail) if result.policy else None,
    }
    if result.estimate:
        drawers = {"estimates": _estimates, "policy": drawers["policy"]}
    with styled():
        drawn = {name: draw(result) for name, draw in drawers.items()}
        if result.policy and (behaviour := result.review.behaviour):
            actions = result.policy.interface.actions
            drawn |= {"episodes": draw_episodes(behaviour, actions), "actions": draw_actions(behaviour, actions)}
        return {name: as_svg(each) for name, each in drawn.items() if each}


def _neighbours(result: Result) -> Figure | None:
    known = [each for each in result.ranking.neighbours if each.entropy is not None]
    if not known or result.profile.entropy is None:
        return None
    figure, (axes,) = stacked()
    sizes = [20 + 300 * each.weight / known[0].weight for each in known]
    places = [each.entropy for each in known], [each.controllability for each in known]
    axes.scatter(*places, sizes, alpha=0.4, label="Known tasks: the larger, the more alike")
    axes.scatter(result.profile.entropy, result.profile.controllability, 220, COLOURS[5], marker="*", label="Your task")
    axes.set(xlabel="Entropy: chance in the next state, in bits", ylabel="Controllability", ylim=(-0.1, 1.1))
    axes.set_xlim(-0.3, max(2, 1.1 * axes.get_xlim()[1]))
    add_legend(axes)
    return figure


def _estimates(result: Result) -> Figure | None:
    if not (result.estimate and (pairs := _by_pair(result.records))):
        return None
    figure, (axes,) = stacked()
    for colour, (pair, records) in zip(COLOURS, pairs.items(), strict=False):
        points = [(each["number"], each["score"], 2 * each["standard_errors"][0]) for each in records]
        axes.errorbar(*np.transpose(points), fmt="o", color=colour, ms=4, lw=1, label=pair)
    axes.axhline(result.estimate.logged_return, color="0.4", linestyle=":", label="The log")
    axes.set(xlabel="Trial", ylabel="Estimated return", xlim=(-1, len(result.records)))
    axes.locator_params(axis="x", integer=True, nbins=5)
    add_legend(axes)
    return figure


def _by_pair(records: list[Record]) -> dict[str, list[Record]]:
    """Of the trials that were validated. The pair with the best one comes first."""
    pairs: dict[str, list[Record]] = {}
    for record in sorted((each for each in records if each["curve"]), key=lambda each: -each["score"]):
        pairs.setdefault(_pair(record), []).append(record)
    return pairs


def _pair(record: Record) -> str:
    return f"{record['learner']} + {record['approximator']}"


def _against_steps(figure: Figure, axes: Any, result: Result) -> Figure:
    """Returns far below random play would squeeze all that matters into a line."""
    random, (low, high) = result.random_objective, axes.dataLim.intervaly
    if random is not None:
        axes.axhline(random, color="0.5", linestyle=":", label="Random play")
        if low < random - 0.3 * (high - random) < high:
            axes.set_ylim(random - 0.3 * (high - random), high + 0.06 * (high - random))
    axes.set(xlabel="Training steps", ylabel="Discounted return" if result.goal.objective == DISCOUNTED else "Return")
    axes.locator_params(axis="x", nbins=4)
    axes.xaxis.set_major_formatter(plain_label)
    if axes.dataLim.x1 > 20 * axes.dataLim.x0:
        log_axis(axes.xaxis)
    add_legend(axes)
    return figure


def _race(result: Result) -> Figure | None:
    if not (pairs := _by_pair([record for record in result.records if record["stage"] == "race"])):
        return None
    figure, (axes,) = stacked()
    for colour, (pair, records) in zip(COLOURS, pairs.items(), strict=False):
        for place, record in enumerate(records[:_MOST_CURVES]):
            label = None if place else pair
            axes.plot(*np.transpose(record["curve"]), "-o", color=colour, markevery=[-1], lw=1.2, ms=5, label=label)
    return _against_steps(figure, axes, result)


def _curves(result: Result) -> Figure | None:
    """The winning design's seeds if it had several. Otherwise all of a method's trials, which each have their own."""
    design, pairs = result.design, _by_pair([record for record in result.records if not record["pruned"]])
    if not (design and design.pair in pairs):
        return None
    seeds = [record for record in pairs[design.pair] if record["params"] == design.params]
    groups = {"Recommended design": seeds} if len(seeds) > 1 else {}
    groups |= {pair: pairs[pair] for pair in list(dict.fromkeys([design.pair, *pairs]))[: _METHODS - len(groups)]}
    figure, (axes,) = stacked()
    for colour, (name, records) in zip(COLOURS, groups.items(), strict=False):
        curves = [np.transpose(record["curve"]) for record in records[-_MOST_POINTS:]]
        steps = np.geomspace(
            np.median([each[0, 0] for each in curves]), np.median([each[0, -1] for each in curves]), 40
        )
        returns = [np.interp(steps, *curve) for curve in curves]
        low, middle, high = np.quantile(returns, [0.1, 0.5, 0.9], axis=0)
        axes.fill_between(steps, low, high, color=colour, alpha=0.2, linewidth=0)
        count = counted(len(records), "seed")
        axes.plot(steps, middle, "-o", color=colour, markevery=[-1], ms=4, label=f"{name} ({count})")
    for record in (each for each in seeds if result.recipe and each["seed"] == result.recipe.seed):
        axes.plot(*np.transpose(record["curve"]), ".-", color="black", lw=1.2, ms=3, label="The saved policy's trial")
    return _against_steps(figure, axes, result)


def _sensitivity(result: Result) -> Figure | None:
    """Each part for the best method whose search varied it."""
    pairs, panels = _by_pair([record for record in result.records if record["stage"] == "search"]), {}
    for pair in sorted(pairs, key=lambda pair: not result.design or pair != result.design.pair):
        records = pairs[pair][:: 1 + len(pairs[pair]) // _MOST_POINTS]
        for part, names in ROLES.items():
            varied = [name for name in names if _varies_in_size(name, records)]
            if varied and len(records) >= _FEWEST_SEARCHED and part not in panels:
                panels[part] = varied[0], records
    if not panels:
        return None
    figure, row = stacked(len(panels), 1.9, sharey=True)
    for axes, part in zip(row, filter(panels.get, ROLES), strict=True):
        name, records = panels[part]
        values, pruned, scores = np.array([(each["params"][name], each["pruned"], each["score"]) for each in records]).T
        axes.scatter(values, scores, 22, np.where(pruned, "none", COLOURS[0]), edgecolors=COLOURS[0], linewidths=0.7)
        axes.set(xlabel=part, ylabel="Best return", title=f"{name} of {_pair(records[0])}")
        if values.min() > 0 and values.max() > 20 * values.min() and "lambda" not in name:
            log_axis(axes.xaxis)
    return figure


def _varies_in_size(name: str, records: list[Record]) -> bool:
    """A setting may also be text, such as sac's "auto", which has no place on an axis."""
    values = {record["params"].get(name) for record in records}
    return len(values) > 1 and all(isinstance(value, Real) for value in values)


def _stability(result: Result) -> Figure | None:
    counts = Counter((_pair(record), record["stability"]) for record in result.records)
    if not (pairs := [pair for pair, _ in Counter(map(_pair, result.records)).most_common()]):
        return None
    figure, (axes,) = stacked(height=0.8 + 0.24 * len(pairs))
    starts = np.zeros(len(pairs))
    for ending, colour in (STABILITY_COLOURS | {"failed": "0.3"}).items():
        if any(widths := [counts[pair, ending] for pair in pairs]):
            axes.barh(pairs, widths, left=starts, color=colour, label=ending)
            starts = starts + widths
    axes.set(xlabel="Trials", ylim=(len(pairs) - 0.4, -0.6))
    axes.locator_params(axis="x", integer=True, nbins=5)
    add_legend(axes)
    return figure
