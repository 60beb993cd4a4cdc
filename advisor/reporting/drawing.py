"""The look that all figures share. They never pass through pyplot, so a user's own figures are left alone."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, NullLocator

from advisor.training.stability import CONVERGED, DIVERGED, IMPROVING, OSCILLATING

COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f7f7f", "#6a3d9a", "#b5a800", "#000000"]
STABILITY_COLOURS = {CONVERGED: "#009e73", IMPROVING: "#56b4e9", OSCILLATING: "#e69f00", DIVERGED: "#d55e00"}
_WIDTH, _MOST_LETTERS = 4.3, 30  # in inches, so that its text can still be read on a phone
_STYLE = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 7),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "axes.unicode_minus": False,
    "font.size": 9.5,
    "legend.columnspacing": 1.0,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "text.parse_math": False,  # users' names stay text
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]):
        yield


def stacked(rows: int = 1, height: float = 2.7, **options: Any) -> tuple[Figure, Any]:
    """A figure, and its axes from top to bottom. `height` is that of each."""
    figure = Figure((_WIDTH, rows * height), layout="constrained")
    return figure, figure.subplots(rows, 1, squeeze=False, **options)[:, 0]


def add_legend(axes: Any) -> None:
    """Below the figure, which grows by its height."""
    figure, (handles, labels) = axes.figure, axes.get_legend_handles_labels()
    columns = 2 if max(map(len, labels)) <= 26 else 1
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(labels) / columns))


def short_name(name: str) -> str:
    """An entry of a Dict goes by its key."""
    name = re.sub(r"^(observation|action)\['(.*?)'\]", r"\2", name)
    return name if len(name) <= _MOST_LETTERS else f"{name[: _MOST_LETTERS - 1]}…"


def log_axis(axis: Any) -> None:
    """With plain labels, and without the minor ticks that take most of a figure's time."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.set_major_formatter(plain_label)
    if (ends := axis.get_data_interval())[1] < 300 * ends[0]:  # powers of ten alone would be too few
        axis.set_major_locator(LogLocator(subs=(1, 3)))
    axis.set_minor_locator(NullLocator())


def plain_label(value: float, _place: int) -> str:
    size, suffix = next(((size, sign) for size, sign in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if value >= size), (1, ""))
    return f"{value / size:g}{suffix}"


def as_svg(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return file.getvalue()
