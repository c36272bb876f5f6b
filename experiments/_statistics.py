"""Means with 95% intervals, and a significance test, on the core dependencies alone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Interval = tuple[float, float]

Z_95 = 1.959963984540054
_Z_999 = 3.0902
_SMALL_T = {1: 12.7062, 2: 4.3027, 3: 3.1824, 4: 2.7764, 5: 2.5706}


class Estimate(NamedTuple):
    """A mean and its 95% interval, which is None for fewer than two observations."""

    mean: float
    interval: Interval | None

    @property
    def margin(self) -> float | None:
        """Half of the interval's width."""
        return None if self.interval is None else (self.interval[1] - self.interval[0]) / 2


def estimate(values: ArrayLike) -> Estimate:
    """The mean of independent observations, with Student's interval. NaNs are left out."""
    numbers = np.asarray(values, dtype=np.float64)
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) < 2:
        return Estimate(float(numbers[0]) if len(numbers) else math.nan, None)
    mean = float(numbers.mean())
    margin = _t_quantile(len(numbers) - 1) * float(numbers.std(ddof=1)) / math.sqrt(len(numbers))
    return Estimate(mean, (mean - margin, mean + margin))


def margin_of_mean(samples: Sequence[tuple[float, int]]) -> float:
    """The margin of the mean of several samples' means, from each one's margin and size, by Welch."""
    parts = [((margin / _t_quantile(max(size - 1, 1))) ** 2, max(size - 1, 1)) for margin, size in samples]
    if not (variance := sum(part for part, _ in parts)):
        return 0.0
    degrees = variance**2 / sum(part**2 / own for part, own in parts)
    return _t_quantile(round(degrees)) * math.sqrt(variance) / len(samples)


def share_interval(share: float, count: int) -> Interval:
    """Wilson's interval for a share, which stays honest at 0 and 1."""
    pull = Z_95**2 / count
    centre = (share + pull / 2) / (1 + pull)
    margin = Z_95 * math.sqrt(share * (1 - share) / count + pull / (4 * count)) / (1 + pull)
    return max(0.0, min(share, centre - margin)), min(1.0, max(share, centre + margin))


def is_significant(statistic: float, degrees: int) -> bool:
    """Whether a chi-square statistic is past its 99.9% point, by Wilson and Hilferty's approximation.

    The level is strict because each test picks a more complicated story over a simple one.
    """
    if degrees < 1:
        return False
    spread = 2 / (9 * degrees)
    return statistic > degrees * (1 - spread + _Z_999 * math.sqrt(spread)) ** 3


def _t_quantile(degrees: int) -> float:
    # The Cornish-Fisher series is within 0.1% from 6 degrees of freedom on.
    terms = (
        (Z_95**3 + Z_95) / 4,
        (5 * Z_95**5 + 16 * Z_95**3 + 3 * Z_95) / 96,
        (3 * Z_95**7 + 19 * Z_95**5 + 17 * Z_95**3 - 15 * Z_95) / 384,
    )
    return _SMALL_T.get(degrees) or Z_95 + sum(term / degrees**power for power, term in enumerate(terms, 1))
