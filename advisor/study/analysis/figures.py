"""The study's figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from advisor.approximators import LISTED
from advisor.learners import ACTING
from advisor.reporting.drawing import COLOURS, log_axis
from advisor.study.analysis.statistics import Comparison, Estimate

type Curves = dict[str, dict[float, Estimate]]
_WIDTH = 9.0


def _panels(columns: int, height: float = 3.3, share: bool = True) -> tuple[Figure, Any]:
    figure = Figure((_WIDTH, height), layout="constrained")
    return figure, figure.subplots(1, columns, sharey=share, squeeze=False)[0]


def _errors(estimates: list[Estimate]) -> tuple[Any, Any]:
    values, lows, highs = np.array([each[:3] for each in estimates]).T
    return values, np.array([values - lows, highs - values]).clip(0)


def _legend(figure: Figure, axes: Any) -> Figure:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def pair_grids(runs: pd.DataFrame, titles: dict[str, str]) -> Figure:
    """For each column named, the share of every pair's runs in which it is true."""
    figure, row = _panels(len(titles), height=5.6)
    for axes, (column, title), shade in zip(row, titles.items(), ("Greens", "Oranges", "Reds"), strict=False):
        shares = 100 * runs.pivot_table(column, "learner", "approximator").reindex(list(ACTING), columns=list(LISTED))
        axes.imshow(shares, cmap=shade, vmin=0, vmax=80, aspect="auto")
        for (y, x), share in np.ndenumerate(shares):
            axes.text(x, y, "" if np.isnan(share) else f"{share:.0f}", ha="center", va="center", size=6.5)
        axes.set_xticks(range(len(LISTED)), LISTED, rotation=90, size=8)
        axes.set(title=f"{title}, % of runs", xlabel="Approximator")
    row[0].set_yticks(range(len(ACTING)), ACTING, size=8)
    row[0].set_ylabel("Learner")
    return figure


def lines(panels: dict[str, Curves], ylabel: str, linear: tuple[str, ...] = ()) -> Figure:
    """A panel for each label of the x axis, which is logarithmic unless it is among `linear`."""
    figure, row = _panels(len(panels), height=3.8)
    colours = dict(zip(dict.fromkeys(name for curves in panels.values() for name in curves), COLOURS, strict=False))
    for axes, (xlabel, curves) in zip(row, panels.items(), strict=True):
        for name, curve in curves.items():
            values, (below, above) = _errors(list(curve.values()))
            axes.plot(list(curve), values, "-o", ms=3, color=colours[name], label=name)
            axes.fill_between(list(curve), values - below, values + above, color=colours[name], alpha=0.1, lw=0)
        axes.set_xlabel(xlabel)
        if xlabel not in linear:
            log_axis(axes.xaxis)
            if len(ticks := list(next(iter(curves.values())))) <= 4:
                axes.set_xticks([float(f"{tick:.2g}") for tick in ticks])
    row[0].set_ylabel(ylabel)
    return _legend(figure, row[0])


def intervals(series: dict[str, dict[str, Estimate]], xlabel: str, ylabel: str) -> Figure:
    """A row for each name, and in it a dot for each series."""
    names = list(next(iter(series.values())))
    figure, (axes,) = _panels(1, height=1.2 + (0.2 + 0.09 * len(series)) * len(names))
    for place, (label, rows) in enumerate(series.items()):
        values, errors = _errors([rows[name] for name in names])
        heights = np.arange(len(names)) + 0.22 * (place - (len(series) - 1) / 2)
        axes.errorbar(values, heights, xerr=errors, fmt="o", ms=4.5, lw=1.2, label=label)
    axes.axvline(0, color="0.5", linestyle=":")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=xlabel, ylabel=ylabel, ylim=(len(names) - 0.4, -0.6))
    return _legend(figure, axes)


def bias_and_variance(chain: pd.DataFrame, control: dict[float, Estimate]) -> Figure:
    figure, (left, right) = _panels(2, share=False)
    parts = {"Squared bias": ["bias"], "Variance": ["variance"], "Their sum": ["bias", "variance"]}
    for colour, (label, columns) in zip(COLOURS, parts.items(), strict=False):
        left.plot(chain[columns].sum(axis=1), color=colour, label=label)
        left.plot(chain[[f"measured_{column}" for column in columns]].sum(axis=1), "o", ms=4, color=colour)
    left.set(xlabel="λ", ylabel="Mean squared error of a value", title="Prediction: lines exact, dots measured")
    left.legend()
    right.errorbar(list(control), *_errors(list(control.values())), fmt="-o", ms=4, color="black", lw=1)
    right.set(xlabel="λ", ylabel="Score", title="Control: sarsa + tiles")
    return figure


def score_by_error(runs: pd.DataFrame, labels: dict[str, str]) -> Figure:
    figure, row = _panels(len(labels))
    for axes, (column, label) in zip(row, labels.items(), strict=True):
        for learner, own in runs.dropna(subset=column).groupby("learner"):
            axes.scatter(own[column], own["score"], 5, alpha=0.45, lw=0, label=learner)
        axes.set(xlabel=label, xlim=(0.15, 400))
        log_axis(axes.xaxis)
    row[0].set_ylabel("Exact score of the greedy policy")
    row[-1].legend(markerscale=3)
    return figure


def curves_by(runs: pd.DataFrame, column: str, arms: Sequence[str]) -> Curves:
    comparisons = {arm: Comparison.of(runs[runs["arm"] == arm], by=column) for arm in arms}
    return {
        arm: {value: each[value] for value in each.table.columns.array}
        for arm, each in comparisons.items()
        if len(each.table)
    }
