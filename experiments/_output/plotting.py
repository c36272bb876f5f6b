"""One look for every plot. Matplotlib is loaded only here, and never opens a window."""

from __future__ import annotations

import math
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from garden_gym import InputError
from garden_gym._core import printable
from garden_gym._support import StrPath, atomic_path, require

from .overwriting import check_output

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

STUDY_SIZE = (5.6, 4.0)
GREY = "#555555"
_LONGEST_NAME = 32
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


def save_plot(figure: Figure, path: StrPath) -> bool:
    """Write the figure atomically, in the format of the path's suffix. False if the font lacked letters."""
    # Kept as text, an SVG's letters come from the viewer's fonts.
    as_text = require("matplotlib", "studies").rc_context({"svg.fonttype": "none"})
    with atomic_path(path) as scratch, as_text, warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing")
        figure.savefig(scratch, dpi=130, format=scratch.suffix[1:] or "png")
    return scratch.suffix.lower() == ".svg" or not any("Glyph" in str(one.message) for one in caught)


def short_name(name: str, length: int = _LONGEST_NAME) -> str:
    """A long name loses its middle: specs differ at the end."""
    half = length // 2
    return label(name if len(name) <= length else f"{name[: half - 1]}…{name[-half:]}") or "(unnamed)"


def signed_tau(tau: float) -> str:
    return "undefined" if math.isnan(tau) else f"{tau:+.2f}".replace("-", "−")


def check_plot_path(path: str | None, *inputs: str | None) -> None:
    """Refuse, before a long run, a plot that could not be drawn after it."""
    if not path:
        return
    check_output(path, *inputs)
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"cannot draw {path}: name a .png, .svg or .pdf file")
    require("matplotlib", "studies")
