"""Observations as beliefs."""

from __future__ import annotations

import math

import numpy as np
from gymnasium import spaces

from .._support import Observation
from .catalog import Catalog
from .labels import labelled
from .rules import answer_chances


class BeliefEncoder:
    """Turns a batch of the shop's observations into beliefs. It is `View.belief`, for many at once."""

    def __init__(self, catalog: Catalog, max_turns: int, noise: float) -> None:
        self._catalog = catalog
        high = np.ones(len(catalog.prior) + 2 * catalog.tell_action + 3, dtype=np.float32)
        high[-3] = high[-1] = max_turns
        self.space = labelled(spaces.Box(np.zeros_like(high), high), catalog, max_turns, belief_noise=noise)
        # By value: what an answer adds to the log odds of the goals that agree, or, where it could
        # only be true or only be false, to their rank. Only the goals of the highest rank are kept.
        chances = [answer_chances(catalog.sizes[attribute], noise) for attribute in catalog.attribute_of]
        self._log_odds = np.array(
            [math.log(hit) - math.log(miss) if hit and miss else 0 for hit, miss in chances]
        )
        self._ranks = np.array([bool(hit) - bool(miss) for hit, miss in chances], dtype=np.float64)
        wanted = catalog.prior > 0
        self._log_prior = np.log(np.where(wanted, catalog.prior, 1))
        self._wanted_rank, self._stated_rank = wanted * (max_turns + 1.0), 2 * (max_turns + 1.0)

    def __call__(self, observations: Observation) -> Observation:
        catalog, size = self._catalog, self._catalog.n_values
        stated, answers = (
            observations[:, :size] + observations[:, size : 2 * size],
            observations[:, 2 * size : -3],
        )
        by_value = np.stack([stated * self._stated_rank + answers * self._ranks, answers * self._log_odds])
        ranks, log_odds = np.add.reduce([by_value[:, :, values] for values in catalog.combinations.T])
        ranks += self._wanted_rank
        log_odds = np.where(ranks == ranks.max(axis=1, keepdims=True), log_odds + self._log_prior, -np.inf)
        belief = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
        belief /= belief.sum(axis=1, keepdims=True)
        raised = [np.add.reduceat(part, catalog.offsets, axis=1) > 0 for part in (stated, answers)]
        return np.concatenate([belief, *raised, observations[:, -3:]], axis=1, dtype=np.float32)
