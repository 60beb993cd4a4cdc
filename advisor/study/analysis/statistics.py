"""Estimates over families of tasks, with 95% intervals from a bootstrap over those families."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.stats import rankdata, trim_mean

from knowledge_base.scores import Array

_RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    form: str = ".2f"

    def __str__(self) -> str:
        return "{} ({} to {})".format(*(format(number, "z" + self.form) for number in self[:3]))

    @property
    def percent(self) -> Estimate:
        return self._replace(form=".0%")

    @property
    def precise(self) -> Estimate:
        return self._replace(form=".1%")


def interquartile_mean(values: Array) -> Array:
    return trim_mean(values, 0.25, axis=-1)


def mean(values: Array) -> Array:
    return values.mean(axis=-1)


def bootstrap(count: int, statistic: Callable[[Any], Array]) -> Estimate:
    """`statistic` takes rows of indices into so many families, and gives a number for each row."""
    if not count:
        return Estimate(np.nan, np.nan, np.nan)
    values = statistic(
        np.vstack([np.arange(count), np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))])
    )
    return Estimate(values[0], *np.nanquantile(values[1:], [0.025, 0.975]))


@dataclass(frozen=True)
class Comparison:
    table: pd.DataFrame  # families × arms
    statistic: Callable[[Array], Array] = interquartile_mean

    @classmethod
    def of(cls, runs: pd.DataFrame, column: str = "score", by: str = "arm") -> Comparison:
        """A rate takes the plain mean: most families may have none of a rare event."""
        table = runs.groupby(["family", by], observed=True)[column].mean().unstack()
        return cls(table, mean if runs[column].dtype == bool else interquartile_mean)

    def __getitem__(self, arm: Any) -> Estimate:
        values = self.table[arm].dropna().to_numpy()
        return bootstrap(len(values), lambda rows: self.statistic(values[rows]))

    def gain(self, arm: Any, over: Any) -> Estimate:
        """On the families where both ran."""
        ours, theirs = self.table[[arm, over]].dropna().to_numpy().T
        return bootstrap(len(ours), lambda rows: self.statistic(ours[rows]) - self.statistic(theirs[rows]))

    def among(self, families: pd.Series[bool]) -> Comparison:
        return replace(self, table=self.table[families[self.table.index]])


def correlation(tasks: pd.DataFrame, first: str, second: str) -> Estimate:
    """Spearman's, between the means of families."""
    pairs = tasks.dropna(subset=[first, second]).groupby("family")[[first, second]].mean().to_numpy()

    def statistic(rows: Any) -> Array:
        left, right = np.moveaxis(rankdata(pairs[rows], axis=1) - (len(pairs) + 1) / 2, -1, 0)
        return mean(left * right) / np.sqrt(mean(left**2) * mean(right**2))

    return bootstrap(len(pairs), statistic)
