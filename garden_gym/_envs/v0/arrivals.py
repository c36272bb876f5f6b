"""Turning uniform random numbers into arriving customers."""

from __future__ import annotations

from typing import NamedTuple

from ..._core import Catalog, Population
from ..._support import Floats, Ints, cumulative

DRAWS_PER_ARRIVAL = 3


class Arrivals(NamedTuple):
    """For each customer: their combination, their type, and the opening's second attribute (0 for none)."""

    goal: Ints
    kind: Ints
    second: Ints


class ArrivalTable:
    """Draws goals, types and openings for many customers at once."""

    def __init__(self, catalog: Catalog, population: Population) -> None:
        others = len(catalog.attributes) - 1
        extra = population.extra if others else 0.0
        self._goals = cumulative(catalog.prior)
        self._kinds = cumulative(population.weights)
        self._seconds = cumulative([1 - extra] + [extra / max(others, 1)] * others)

    def draw(self, uniforms: Floats) -> Arrivals:
        """One customer for each row, from its first `DRAWS_PER_ARRIVAL` numbers."""
        return Arrivals(
            self._goals.searchsorted(uniforms[:, 0], side="right"),
            self._kinds.searchsorted(uniforms[:, 1], side="right"),
            self._seconds.searchsorted(uniforms[:, 2], side="right"),
        )
