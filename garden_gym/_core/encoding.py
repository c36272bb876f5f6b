"""Observations as beliefs."""

from __future__ import annotations

import numpy as np
from gymnasium import spaces

from .._support import Observation
from .belief import Evidence
from .catalog import Catalog
from .labels import labelled
from .layout import layout_of, observation_space


class BeliefEncoder:
    """Turns a batch of the shop's observations into beliefs. It is `View.belief`, for many at once."""

    def __init__(self, catalog: Catalog, max_turns: int, noise: float) -> None:
        self._catalog, self._layout, self._evidence = catalog, layout_of(catalog), Evidence(catalog, noise)
        flags = np.ones(len(catalog.prior) + 2 * len(catalog.attributes), dtype=np.float32)
        high = np.append(flags, observation_space(catalog, max_turns).high[self._layout.counters])
        self.space = labelled(spaces.Box(np.zeros_like(high), high), catalog, max_turns, belief_noise=noise)

    def __call__(self, observations: Observation) -> Observation:
        layout = self._layout
        stated = observations[:, layout.opening] + observations[:, layout.volunteered]
        answers = observations[:, layout.answers]
        raised = [np.add.reduceat(part, self._catalog.offsets, axis=1) > 0 for part in (stated, answers)]
        parts = [self._evidence.weigh(stated, answers), *raised, observations[:, layout.counters]]
        return np.concatenate(parts, axis=1, dtype=np.float32)
