"""The significance test of the fit, on the core dependencies alone."""

from __future__ import annotations

import math

_Z_999 = 3.0902


def is_significant(statistic: float, degrees: int) -> bool:
    """Whether a chi-square statistic is past its 99.9% point, by Wilson and Hilferty's approximation.

    The level is strict because each test picks a more complicated story over a simple one.
    """
    if degrees < 1:
        return False
    spread = 2 / (9 * degrees)
    return statistic > degrees * (1 - spread + _Z_999 * math.sqrt(spread)) ** 3
