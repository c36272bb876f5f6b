"""What finding out a customer's patience is worth over the visits that remain.

A visit teaches one of two things: that they stay through at least q questions, or, if they leave,
exactly how many they tolerate. So knowledge is either "at least this level" or "this level", and
backward induction over visits values it exactly, for a belief about cost and care that stays as it is.
Values are raw: multiplied by the chance of the levels that are still possible, so that they add up.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from garden_gym._solver import Menu, Types
from garden_gym._support import Floats

_COST_STEP, _CARE_STEP, _WEIGHT_DIGITS = 0.005, 0.1, 3


class Outlook:
    """The value of later visits after each policy of a menu. `sums` is `Types.by_patience`."""

    def __init__(self, menu: Menu, sums: Floats) -> None:
        levels = np.flatnonzero(sums[0])
        payoff = (menu.payoffs * sums).sum(axis=1)[:, levels]
        overstays = menu.overstays[:, levels]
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


@lru_cache(maxsize=1_024)
def _outlook(menu: Menu, sums: bytes) -> Outlook:
    return Outlook(menu, np.frombuffer(sums).reshape(3, -1))


def _from_each_level_up(table: Floats) -> Floats:
    return table[:, ::-1].cumsum(axis=1)[:, ::-1]
