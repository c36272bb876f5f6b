"""One look for every plot. Matplotlib is loaded only here, and never opens a window."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

from garden_gym._errors import require
from garden_gym._files import StrPath, atomic_path
from garden_gym._wording import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLORS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#7F5AA2",
    "#8C6D31",
    "#666666",
    "#111111",
)
"""Readable with the common kinds of colour blindness."""


def new_plot(
    *, panels: int = 1, size: tuple[float, float] = (7.0, 4.2), extra: str = "studies"
) -> tuple[Figure, list[Axes]]:
    """A figure with its panels side by side. `extra` is what to install if Matplotlib is missing."""
    figure: Figure = require("matplotlib.figure", extra).Figure(figsize=size, layout="constrained")
    axes = [figure.add_subplot(1, panels, number + 1) for number in range(panels)]
    for panel in axes:
        panel.set_prop_cycle(color=COLORS)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#e6e6e6", linewidth=0.8)
        panel.set_axisbelow(True)
    return figure, axes


def label(text: str) -> str:
    """A user's text, safe from being read as mathematics or hidden from a legend."""
    text = printable(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def save_plot(figure: Figure, path: StrPath) -> None:
    """Write the figure atomically, in the format of the path's suffix."""
    with atomic_path(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(scratch, dpi=130, format=scratch.suffix[1:] or "png")
