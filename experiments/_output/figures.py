"""Figures as people read them, on a terminal or a page."""

from __future__ import annotations

import math

from .._statistics import Interval


def figure(value: float | None, interval: Interval | None = None, *, digits: int = 4) -> str:
    """A number, with the margin of its interval if it has one."""
    if value is None or math.isnan(value):
        return "-"
    if interval is None:
        return f"{round(value, digits) + 0.0:.{digits}f}"
    return f"{value:.{min(digits, 3)}f} ±{(interval[1] - interval[0]) / 2:.{min(digits, 3)}f}"


def between(bounds: Interval) -> str:
    """Bounds in words, rounded outward so that they still hold."""
    return f"between {math.floor(bounds[0] * 1e4) / 1e4:.4f} and {math.ceil(bounds[1] * 1e4) / 1e4:.4f}"


def percent(share: float | None) -> str:
    """A share."""
    return "-" if share is None or math.isnan(share) else f"{round(share, 6) + 0.0:.1%}"
