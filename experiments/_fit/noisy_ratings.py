"""The mean question cost, the share who care and the cost of browsing, by least squares.

shortfall = cost × questions + 0.3 × cares × untold + browse × handed over + error. Satisfaction is linear,
so the best policy needs only these means, and the errors may have any shape around 0.
"""

from __future__ import annotations

import math

import numpy as np

from garden_gym._core import UNTOLD_COST
from garden_gym._support import Floats

from .._statistics import Interval, is_significant
from .patience import Patience
from .rated import Costs, Rated
from .results import MIN_CASES, holding

_Z = 1.96


def regress(rated: Rated, patience: Patience, repeats: float) -> Costs:
    """One cost for everybody or, if the ratings clearly call for it, one for each patience group."""
    present = np.flatnonzero(patience.shares > 0)
    by_group = rated.questions[:, None] * rated.memberships(patience)
    by_patience = _costs_differ(rated, by_group, repeats)
    asked = by_group if by_patience else rated.questions[:, None].astype(np.float64)
    mix = patience.shares[present] if by_patience else np.ones(1)

    slopes, covariance = _least_squares(_design(rated, asked), rated.shortfall)
    doubt_of_mix = float(np.var(patience.draws[:, present] @ slopes[: len(mix)])) if by_patience else 0.0
    picks = np.eye(len(slopes))
    cost_interval = _interval(mix @ picks[: len(mix)], slopes, covariance, math.inf, doubt_of_mix)
    cares_interval = _interval(picks[-1], slopes, covariance, 1)
    browse = round(max(float(slopes[-2]), 0.0), 6) if rated.handed_over.any() else 0.0
    browse_interval = _interval(picks[-2], slopes, covariance, math.inf)
    rated = rated.without_browsing(browse)
    # An estimate that is out of range moves to its bound, and the other one takes up the rest.
    cares = float(np.clip(slopes[-1], 0, 1))
    costs = _least_squares(asked, rated.shortfall - UNTOLD_COST * cares * rated.untold)[0]
    if (costs < 0).any() and rated.untold.any():
        costs = costs.clip(0)
        cares = float(np.clip((rated.shortfall - asked @ costs)[rated.untold].mean() / UNTOLD_COST, 0, 1))
    costs = costs.clip(0).round(6)

    table = np.zeros((len(patience.shares), len(costs), 2))
    table[present, np.arange(len(present)) if by_patience else 0] = 1 - cares, cares
    cost = float(mix @ costs)
    cost_interval = cost_interval and holding(cost_interval, cost)
    cares_interval = cares_interval and holding(cares_interval, cares)
    browse_interval = browse_interval and holding(browse_interval, browse)
    return Costs(
        costs, table, cost, cost_interval, cares, cares_interval, by_patience, browse, browse_interval
    )


def _design(rated: Rated, asked: Floats) -> Floats:
    return np.column_stack(
        [asked, *[rated.handed_over] * bool(rated.handed_over.any()), UNTOLD_COST * rated.untold]
    )


def _costs_differ(rated: Rated, by_group: Floats, repeats: float) -> bool:
    """Wald's test that all patience groups have one mean cost."""
    groups, design = by_group.shape[1], _design(rated, by_group)
    if groups < 2 or (by_group > 0).sum(axis=0).min() < 3 * MIN_CASES:
        return False
    if np.linalg.matrix_rank(design) < design.any(axis=0).sum():
        return False
    slopes, covariance = _least_squares(design, rated.shortfall)
    if covariance is None:
        return False
    steps = np.diff(np.eye(groups, len(slopes)), axis=0)
    gaps, spread = steps @ slopes, steps @ covariance @ steps.T + 1e-12 * np.eye(groups - 1)
    return is_significant(float(gaps @ np.linalg.solve(spread, gaps)) / repeats, groups - 1)


def _least_squares(design: Floats, target: Floats) -> tuple[Floats, Floats | None]:
    """The slopes, and their covariance (HC3), which allows for errors of unequal spread."""
    inverse = np.linalg.pinv(design)
    slopes = inverse @ target
    leverage = np.einsum("ij,ji->i", design, inverse)
    if leverage.max() > 1 - 1e-9:  # A slope rests on one rating alone, whose error is unknown.
        return slopes, None
    scaled = inverse * ((target - design @ slopes) / (1 - leverage))
    return slopes, scaled @ scaled.T


def _interval(
    mix: Floats, slopes: Floats, covariance: Floats | None, highest: float, variance: float = 0.0
) -> Interval | None:
    if covariance is None:
        return None
    centre, margin = float(mix @ slopes), _Z * math.sqrt(variance + max(float(mix @ covariance @ mix), 0))
    # Past a bound the interval keeps its margin, or it would shrink to a point.
    low, high = min(centre, highest) - margin, max(centre, 0) + margin
    return max(low, 0.0), min(high, highest)
