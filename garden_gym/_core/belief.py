"""What the customer's words imply about their goal."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._support import Floats, Ints, first_best, frozen
from .catalog import Catalog, ValueIds

_CACHED_WEIGHTS = 2_000_000
_OUTRANKS_ANSWERS = 1e4
_ALL = slice(None)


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


def answer_chances(size: int, noise: float) -> tuple[float, float]:
    """The chance of the right answer, and of each wrong one, for an attribute with `size` values."""
    return (1.0, 0.0) if size == 1 else (1 - noise, noise / (size - 1))


class Evidence:
    """Bayes' rule over combinations, for many dialogues at once.

    Words that no goal could produce keep the goals that contradict the fewest of them, statements first.
    At noise 0 that is the scripted agents' trusting belief.
    """

    def __init__(self, catalog: Catalog, noise: float) -> None:
        self._catalog = catalog
        hit, miss = np.repeat(
            [answer_chances(size, noise) for size in catalog.sizes], catalog.sizes, axis=0
        ).T
        # By value: what an answer adds to the log odds of the goals that agree or, where it could only be
        # true or only be false, to their rank. Only the goals of the highest rank are kept.
        self._ranks = np.sign(hit) - np.sign(miss)
        self._log_odds = np.log(np.where(self._ranks, 1, hit)) - np.log(np.where(self._ranks, 1, miss))
        self._wanted_ranks = (catalog.prior > 0) * _OUTRANKS_ANSWERS
        self._weights = np.where(catalog.prior > 0, catalog.prior, 1)

    def weigh(self, stated: ArrayLike, answers: ArrayLike, goals: Ints | slice = _ALL) -> Floats:
        """The chances of `goals`, from how often each value was stated and was an answer (the last axis)."""
        ranks = np.multiply(stated, 2 * _OUTRANKS_ANSWERS) + np.multiply(answers, self._ranks)
        by_value = np.array([ranks, np.multiply(answers, self._log_odds)])
        ranks, log_odds = by_value.take(self._catalog.combinations[goals].T, axis=-1).sum(axis=-2)
        ranks += self._wanted_ranks[goals]
        log_odds[ranks < ranks.max(axis=-1, keepdims=True)] = -np.inf
        weights = self._weights[goals] * np.exp(log_odds - log_odds.max(axis=-1, keepdims=True))
        belief: Floats = weights / weights.sum(axis=-1, keepdims=True)
        return belief


def posterior(catalog: Catalog, stated: ValueIds, answers: ValueIds, noise: float) -> Posterior:
    """The belief of one dialogue, from sorted value ids."""
    return _memory(catalog, noise).posterior(stated, answers)


class _Memory:
    """Recent posteriors of one catalog; fewer are kept the larger it is."""

    def __init__(self, catalog: Catalog, noise: float) -> None:
        self._catalog, self._evidence = catalog, Evidence(catalog, noise)
        remember = lru_cache(maxsize=min(50_000, 16 + _CACHED_WEIGHTS // len(catalog.prior)))
        self.posterior = remember(self._posterior)

    def _posterior(self, stated: ValueIds, answers: ValueIds) -> Posterior:
        catalog = self._catalog
        # In a large catalog, few goals outlive the statements.
        goals = self.posterior(stated, ()).goals if answers else np.arange(len(catalog.prior))
        said = stated, [value for value in answers if value not in stated]
        counts = (np.bincount(np.array(ids, dtype=np.int64), minlength=catalog.n_values) for ids in said)
        chances = self._evidence.weigh(next(counts), next(counts), goals)
        return Posterior(frozen(goals[chances > 0]), frozen(chances[chances > 0]))


_memory = lru_cache(maxsize=8)(_Memory)
