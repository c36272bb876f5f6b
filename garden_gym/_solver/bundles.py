"""Lower bounds from simple plans: ask a fixed bundle of questions, then recommend.

A shallow search cannot see that six questions pay when no two do. These plans can.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._core import Catalog, Population, Posterior, answer_chances, talk_of
from .._support import Floats, Ints


def bundle_values(
    catalog: Catalog,
    belief: Posterior,
    askable: list[int],
    *,
    hits: Sequence[float],
    stay: Floats,
    prices: Floats,
    cell: Ints | None = None,
) -> Floats:
    """For each attribute, the raw value of a bundle that starts with it; -inf where there is none.

    `hits` holds the chance that each attribute is answered with its true value.
    `stay[m]` and `prices[m]` belong to a bundle of m + 1 questions. `cell` separates goals that can
    already be told apart. Only dialogues in which every answer is right count as successes.
    """
    values = np.full(len(catalog.attributes), -np.inf)
    remaining, chosen, all_right = list(askable), list[int](), 1.0
    cell = np.zeros_like(belief.goals) if cell is None else cell
    for size in range(min(len(prices), len(askable))):
        cells = {
            a: cell * catalog.sizes[a] + catalog.combinations[belief.goals, a] - catalog.offsets[a]
            for a in remaining
        }
        success = {a: all_right * hits[a] * _best_per_cell(cells[a], belief.chances) for a in remaining}
        for attribute in remaining:
            bundle = [*chosen, attribute]
            values[bundle] = np.maximum(values[bundle], prices[size] + stay[size] * success[attribute])
        best = max(remaining, key=success.__getitem__)
        remaining.remove(best)
        chosen.append(best)
        all_right *= hits[best]
        cell = np.unique(cells[best], return_inverse=True)[1]
        if size + 1 < len(prices):  # Any other question can come first, at the price of one more.
            detour = prices[size + 1] + stay[size + 1] * success[best]
            values[remaining] = np.maximum(values[remaining], detour)
    return values


def answer_hits(catalog: Catalog, population: Population) -> list[float]:
    """For each attribute, at least the chance that asking it gives its true value."""
    talk = talk_of(catalog, population)
    by_attribute = zip(catalog.sizes, talk.noise, talk.flexible, strict=True)
    return [(1 - flexible) * answer_chances(size, noise)[0] for size, noise, flexible in by_attribute]


def _best_per_cell(cell: Ints, chances: Floats) -> float:
    if cell.max() > 16 * len(cell):
        cell = np.unique(cell, return_inverse=True)[1]
    best = np.zeros(cell.max() + 1)
    np.maximum.at(best, cell, chances)
    return float(best.sum())
