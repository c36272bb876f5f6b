"""The v1 rules for many customers."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..._core import Catalog, Population, layout_of
from ..._support import Bools, Floats, Ints, Mask, Observation
from ..lanes import Lanes, Outcomes
from ..reset_options import Fixed
from .tables import DRAWN, LANE, compiled, greeting, tables_of

_FLAGS = ("success", "untold", "left", "handed_over", "refused")


class LanesV1(Lanes):
    """Each lane is one record, from which observations and masks are written afresh."""

    def __init__(self, catalog: Catalog, population: Population, max_turns: int, lanes: int) -> None:
        self.idle = catalog.actions.count("v1")
        self._catalog, self._size = catalog, layout_of(catalog, "v1").size
        self._tables, self._lanes = tables_of(catalog, population, max_turns), np.zeros(lanes, LANE)

    def seed(self, lanes: Ints, keys: NDArray[np.uint64]) -> None:
        self._lanes["key"][lanes] = keys

    def start(self, lanes: Ints, fixed: Fixed | None = None) -> None:
        tables, *given = (
            (self._tables, DRAWN, 0, DRAWN) if fixed is None else greeting(self._catalog, self._tables, fixed)
        )
        compiled().greet_many(*tables, self._lanes, *given, lanes)

    def take_turn(self, actions: Ints, random: np.random.Generator) -> tuple[Bools, Floats, Outcomes]:
        flags, amounts = self._blank()
        compiled().step_many(*self._tables[:3], self._lanes, actions, self.idle, flags, amounts)
        return flags[0], amounts[0], _outcomes(flags, amounts)

    def no_outcomes(self) -> Outcomes:
        return _outcomes(*self._blank())

    def observations(self) -> Observation:
        observations = np.zeros((len(self._lanes), self._size), dtype=np.float32)
        compiled().observe_many(self._tables[0], self._lanes, observations)
        return observations

    def masks(self) -> Mask:
        masks = np.ones((len(self._lanes), self.idle), dtype=np.int8)
        compiled().mask_many(self._tables[0], self._tables[2], self._lanes, masks)
        return masks

    def _blank(self) -> tuple[Bools, Floats]:
        """Rows for whether it is over, then `_FLAGS`; and for the reward and the question cost."""
        return np.zeros((1 + len(_FLAGS), len(self._lanes)), dtype=np.bool_), np.zeros((2, len(self._lanes)))


def _outcomes(flags: Bools, amounts: Floats) -> Outcomes:
    named = dict(zip(_FLAGS, flags[1:], strict=True))
    return named | {"question_cost": amounts[1], "is_success": named["success"].copy()}
