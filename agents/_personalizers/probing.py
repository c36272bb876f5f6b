"""What finding out more about a customer is worth over the visits that remain.

Under v0 a visit teaches one of two things: that they stay through at least q questions, or, if they leave,
exactly how many they tolerate. So knowledge is either "at least this level" or "this level", and
backward induction over visits values it exactly, for a belief about cost and care that stays as it is.
Values are raw: multiplied by the chance of the levels that are still possible, so that they add up.

Under v1 silence is evidence too, and so is the rating of a visit without a tell. Those beliefs are too
many for induction, so the lesson of one visit is valued as if it were the last.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from garden_gym._core import UNTOLD_COST
from garden_gym._solver import LEAVING, Menu, Types
from garden_gym._support import Floats

from .belief import SHARPEST_RATING

_COST_STEP, _CARE_STEP, _WEIGHT_DIGITS = 0.005, 0.1, 3


class Outlook:
    """The value of later visits after each policy of a menu. `sums` is `Types.by_patience`."""

    def __init__(self, menu: Menu, sums: Floats) -> None:
        levels = np.flatnonzero(sums[0])
        payoff = (menu.payoffs * sums).sum(axis=1)[:, levels]
        overstays = menu.reach[:, LEAVING, levels]
        self._now = _from_each_level_up(payoff)
        self._per_visit_if_lost = _from_each_level_up(overstays * payoff.max(axis=0))
        # moves[policy, i, j]: a customer known to reach level i stays, and is then known to reach j.
        reached = -np.diff(overstays, axis=1, prepend=1.0)
        self._moves = np.triu(np.ones((len(levels), len(levels))), 1) * reached[:, None, :]
        self._moves += np.eye(len(levels)) * (1 - overstays)[:, None, :]
        self._best = [np.zeros(len(levels))]

    def later(self, visits: int) -> Floats:
        """For each policy played now, the total over `visits` more, playing and probing best in them."""
        while len(self._best) <= visits:
            self._best.append((self._now + self._after(len(self._best) - 1)).max(axis=0))
        return self._after(visits)[:, 0]

    def _after(self, visits: int) -> Floats:
        return visits * self._per_visit_if_lost + self._moves @ self._best[visits]


def value_of_later_visits(menu: Menu, types: Types, visits: int) -> Floats:
    """`Outlook.later` for a belief, up to a constant.

    The belief is rounded first, so that customers share the induction and its cost is linear in visits.
    """
    weight, cost, care = types.by_patience(menu.depth)
    if visits < 1 or np.count_nonzero(weight := weight.round(_WEIGHT_DIGITS + 6)) < 2:
        return np.zeros(len(menu.names))
    known = np.maximum(weight, 1e-300)
    cost, care = (
        np.rint(sums / known / step) * step for sums, step in ((cost, _COST_STEP), (care, _CARE_STEP))
    )
    weight = weight.round(_WEIGHT_DIGITS)
    return _outlook(menu, np.array([weight, weight * cost, weight * care]).tobytes()).later(visits)


def value_of_next_visit(menu: Menu, types: Types, rating_noise: float, rating_chance: float) -> Floats:
    """For each policy played now, the expected value of the best policy for what is known afterwards.

    A rating without a tell counts as a yes or no on caring, wrong where noise carries it past halfway.
    """
    wrong = math.erfc(UNTOLD_COST / 2 / max(rating_noise, SHARPEST_RATING) / math.sqrt(2)) / 2
    yes = np.where(types.cares, 1 - wrong, wrong)
    sums = [
        types._replace(weight=types.weight * chance).by_patience(menu.depth) for chance in (1, yes, 1 - yes)
    ]
    level = np.einsum("pkl,skl->psl", menu.payoffs, np.array(sums))
    warned = level * menu.warns
    # In the order of the kinds of standing: staying, leaving, warned.
    standings = level[..., ::-1].cumsum(axis=-1)[..., ::-1] - warned, level - warned, warned
    unrated, *rated = np.stack(standings, axis=2).max(axis=0)
    endings = menu.reach * unrated + rating_chance * menu.untold * (sum(rated) - unrated)
    values: Floats = endings.sum(axis=(1, 2))
    return values


@lru_cache(maxsize=1_024)
def _outlook(menu: Menu, sums: bytes) -> Outlook:
    return Outlook(menu, np.frombuffer(sums).reshape(3, -1))


def _from_each_level_up(table: Floats) -> Floats:
    return table[:, ::-1].cumsum(axis=1)[:, ::-1]
