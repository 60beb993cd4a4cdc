"""Which rows of a log follow each other."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from advisor.data.cells import as_numbers, has_decimal_commas
from advisor.data.sheets import Sheet, empty_cells
from advisor.errors import InputError
from advisor.kernels import Bools, Doubles, Ints

_GAP, _JITTER = 1.5, 0.2  # of the usual interval


class Order(NamedTuple):
    rows: Ints  # without those that repeat another
    is_first: Bools  # for each of them: whether an episode begins
    strides: Ints  # and the intervals since the one before, which are several across a gap
    understood: list[str]


def times_of(sheet: Sheet) -> Doubles:
    """Numbers as they are, and dates in seconds."""
    (column,) = sheet.columns("time")
    times = None
    if not pd.api.types.is_datetime64_any_dtype(column):
        times = as_numbers(column, decimal_commas=has_decimal_commas([column]), is_flag=False).to_numpy()
    if times is None or np.isnan(times).mean() > 0.5:
        times = _seconds(column)
    if (faults := ~np.isfinite(times)).any():
        sheet.fail(column, int(faults.argmax()), "it must be a number or a date like the others")
    return times


def _seconds(column: pd.Series) -> Doubles:
    """Text is read in the way that fits most cells."""
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    if not pd.api.types.is_datetime64_any_dtype(column):
        cells = cells.astype(str).str.strip()
    readings = []
    for options in ({"format": "ISO8601"}, {"dayfirst": True}, {"dayfirst": False}):
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(cells, errors="coerce", utc=True, **options)
            readings.append((dates - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy())
            if options.get("format") and not np.isnan(readings[0]).any():
                break
    best, *rest = sorted(readings, key=lambda seconds: np.isnan(seconds).sum())
    if any(not np.isnan(other).any() and (other != best).any() for other in rest):
        raise InputError(f"The dates in {column.name} may have the day or the month first. Write them as 2027-01-31.")
    return best[codes]


def episode_keys(sheet: Sheet) -> pd.Series:
    """Several columns, such as a site and a day, name an episode together."""
    columns = sheet.columns("episode")
    for column in columns:
        if (faults := empty_cells(column)).any():
            sheet.fail(column, int(faults.argmax()), "every row must name its episode")
    if len(columns) == 1 and pd.api.types.is_numeric_dtype(columns[0]):
        return columns[0]
    first, *rest = (column.astype(str).str.strip() for column in columns)
    return first.str.cat(pd.concat(rest, axis=1), sep="\t") if rest else first


def put_in_order(
    files: Ints,
    keys: pd.Series | None,
    times: Doubles | None,
    are_same: Callable[[Ints, Ints], Bools],
    row_name: Callable[[int], str],
) -> Order:
    """`files` says which one each row is from. `are_same` compares rows in all that has a role."""
    episodes = np.zeros(len(files), np.int64) if keys is None else pd.factorize(keys, sort=True)[0]
    by_file = files * (episodes.max() + 1) + episodes
    if times is None:
        rows = np.argsort(by_file, kind="stable")
        return Order(rows, np.diff(by_file[rows], prepend=-1) != 0, np.ones(len(rows), np.int64), [])
    groupings = [episodes, by_file] if files[-1] else [episodes]
    if keys is None and (restarts := np.append(False, (times[1:] <= times.min()) & (times[:-1] > times.min()))).any():
        groupings.append(np.cumsum(restarts))  # a count of steps that begins again
    conflicts = []
    for groups in groupings:
        rows = np.lexsort((times, groups))
        repeats = 1 + np.flatnonzero((np.diff(groups[rows]) == 0) & (np.diff(times[rows]) == 0))
        if not len(differing := repeats[~are_same(rows[repeats - 1], rows[repeats])]):
            rows = np.delete(rows, repeats)
            return _with_gaps(rows, np.diff(groups[rows], prepend=-1) != 0, times[rows], len(repeats))
        conflicts.append(rows[differing[0] - 1 : differing[0] + 1])
    first, second = map(row_name, conflicts[0])
    raise InputError(
        f"{first[:1].upper()}{first[1:]} and {second} have the same {'time' if keys is None else 'episode and time'}, "
        "but differ. Remove one, or name what tells them apart with --column episode=NAME."
    )


def _with_gaps(rows: Ints, is_first: Bools, times: Doubles, repeated: int) -> Order:
    understood = [f"{repeated:,} repeated row(s) were dropped."] if repeated else []
    intervals, strides = np.diff(times, prepend=times[0]), np.ones(len(rows), np.int64)
    if not is_first.all():
        usual = np.quantile(intervals[~is_first], 0.5, method="lower")
        if np.mean(np.abs(intervals[~is_first] - usual) <= _JITTER * usual) < 0.5:
            understood.append("Its times are uneven, so they give only the order of the steps.")
        else:
            strides = np.where(~is_first & (intervals > _GAP * usual), np.rint(intervals / usual), 1).astype(np.int64)
    if gaps := int((strides > 1).sum()):
        understood.append(f"It has {gaps:,} gap(s) in time, and no transition crosses one.")
    return Order(rows, is_first, strides, understood)
