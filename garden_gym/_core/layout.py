"""Where each thing stands in the observation. Nothing else knows an offset."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from gymnasium import spaces

from .catalog import Catalog
from .labels import labelled


class Layout:
    """The parts of one catalog's observation, in order. A counter's place is one column."""

    def __init__(self, catalog: Catalog) -> None:
        self.size = 0
        self.opening = self._next(catalog.n_values)
        self.volunteered = self._next(catalog.n_values)
        self.answers = self._next(catalog.n_values)
        self.counters = self._next(3)
        self.questions, self.told, self.turns = range(self.counters.start, self.size)

    def _next(self, width: int) -> slice:
        self.size += width
        return slice(self.size - width, self.size)


layout_of = lru_cache(maxsize=8)(Layout)


def observation_space(catalog: Catalog, max_turns: int) -> spaces.Box:
    """The space of the observation, labelled with its shop."""
    layout = layout_of(catalog)
    high = np.ones(layout.size, dtype=np.float32)
    high[layout.answers] = high[layout.questions] = high[layout.turns] = max_turns
    return labelled(spaces.Box(np.zeros_like(high), high, dtype=np.float32), catalog, max_turns)
