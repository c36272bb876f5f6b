"""The mean question cost and the share who care, by least squares.

shortfall = cost × questions + 0.3 × cares × untold + error. Satisfaction is linear, so the best policy
needs only these means, and the errors may have any shape around 0.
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
    endings, ending = np.unique(2 * rated.questions + rated.lost_patience, return_inverse=True)
    membership = np.array([patience.membership(code // 2, bool(code % 2)) for code in endings.tolist()])
    by_group = rated.questions[:, None] * membership[:, present][ending]
    by_patience = _costs_differ(rated, by_group, repeats)
    asked = by_group if by_patience else rated.questions[:, None].astype(np.float64)
    mix = patience.shares[present] if by_patience else np.ones(1)

    slopes, covariance = _least_squares(_design(rated, asked), rated.shortfall)
    doubt_of_mix = float(np.var(patience.draws[:, present] @ slopes[:-1])) if by_patience else 0.0
    cost_interval = _interval(np.append(mix, 0), slopes, covariance, math.inf, doubt_of_mix)
    cares_interval = _interval(np.append(0 * mix, 1), slopes, covariance, 1)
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
    return Costs(costs, table, cost, cost_interval, cares, cares_interval, by_patience)


def _design(rated: Rated, asked: Floats) -> Floats:
    return np.column_stack([asked, UNTOLD_COST * rated.untold])


def _costs_differ(rated: Rated, by_group: Floats, repeats: float) -> bool:
    """Wald's test that all patience groups have one mean cost."""
    groups, design = by_group.shape[1], _design(rated, by_group)
    if groups < 2 or (by_group > 0).sum(axis=0).min() < 3 * MIN_CASES:
        return False
    if np.linalg.matrix_rank(design) < groups + rated.untold.any():
        return False
    slopes, covariance = _least_squares(design, rated.shortfall)
    if covariance is None:
        return False
    steps = np.diff(np.eye(groups, groups + 1), axis=0)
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
