"""What the customer's words imply about their goal."""

from __future__ import annotations

import math
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._support import Floats, Ints, first_best, frozen
from .catalog import Catalog
from .rules import ValueIds, answer_chances

_CACHED_WEIGHTS = 4_000_000


class Posterior(NamedTuple):
    """The combinations that are still possible, in catalog order, and their chances."""

    goals: Ints
    chances: Floats

    def likeliest(self) -> int:
        """The first of the likeliest combinations."""
        return int(self.goals[first_best(self.chances)])

    def chance_of(self, combination: int) -> float:
        """The chance of one combination."""
        at = int(self.goals.searchsorted(combination))
        return float(self.chances[at]) if at < len(self.goals) and self.goals[at] == combination else 0.0


def posterior(catalog: Catalog, stated: ValueIds, answers: ValueIds, noise: float) -> Posterior:
    """Bayes' rule over combinations, for sorted value ids.

    Words that no goal could produce keep the goals that contradict the fewest of them. At noise 0
    that is the scripted agents' trusting belief.
    """
    return _memory(catalog).posterior(stated, answers, noise)


class _Memory:
    """Recent posteriors of one catalog; fewer are kept the larger it is."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        remember = lru_cache(maxsize=min(50_000, 16 + _CACHED_WEIGHTS // len(catalog.prior)))
        self.posterior = remember(self._posterior)
        self._fitting = remember(self._fit)

    def _fit(self, stated: ValueIds) -> Posterior:
        catalog = self._catalog
        clashes = np.zeros(len(catalog.prior), dtype=np.int64)
        for value in stated:
            clashes += catalog.combinations[:, catalog.attribute_of[value]] != value
        fits = clashes == clashes.min()
        wanted = fits & (catalog.prior > 0)
        goals = np.flatnonzero(wanted if wanted.any() else fits)
        return _normalized(goals, catalog.prior[goals] if wanted.any() else np.ones(len(goals)))

    def _posterior(self, stated: ValueIds, answers: ValueIds, noise: float) -> Posterior:
        catalog = self._catalog
        prior = self._fitting(stated)
        if not answers:
            return prior
        impossible = np.zeros(len(prior.goals), dtype=np.int64)
        log_odds = np.zeros(len(prior.goals))
        for value, times in Counter(answers).items():
            if value in stated:
                continue
            attribute = catalog.attribute_of[value]
            hit, miss = answer_chances(catalog.sizes[attribute], noise)
            agrees = catalog.combinations[prior.goals, attribute] == value
            if hit and miss:
                log_odds += agrees * (times * math.log(hit / miss))
            else:
                impossible += times * (~agrees if hit else agrees)
        if noise in (0, 1):
            keep = impossible == impossible.min()
            return _normalized(prior.goals[keep], prior.chances[keep])
        return _normalized(prior.goals, prior.chances * np.exp(log_odds - log_odds.max()))


_memory = lru_cache(maxsize=4)(_Memory)


def _normalized(goals: Ints, weights: Floats) -> Posterior:
    return Posterior(frozen(goals), frozen(weights / weights.sum()))
