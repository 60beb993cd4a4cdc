"""The look that all figures share. They never pass through pyplot, so a user's own figures are left alone."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import NullLocator

from advisor.training.stability import CONVERGED, DIVERGED, IMPROVING, OSCILLATING

COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f7f7f", "#6a3d9a", "#b5a800", "#000000"]
STABILITY_COLOURS = {CONVERGED: "#009e73", IMPROVING: "#56b4e9", OSCILLATING: "#e69f00", DIVERGED: "#d55e00"}
_STYLE = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "axes.unicode_minus": False,
    "font.size": 9.5,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "text.parse_math": False,  # users' names stay text
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]):
        yield


def log_axis(axis: Any) -> None:
    """With plain labels, and without the minor ticks that take most of a figure's time."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.set_major_formatter(plain_label)
    axis.set_minor_locator(NullLocator())


def plain_label(value: float, _place: int) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:g}"


def as_svg(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return file.getvalue()
