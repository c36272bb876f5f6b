"""Ranges with round edges for a column of many numbers."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Mapping

import numpy as np

from ..._support import Floats
from ..tables import number_text

BINS = 5


def bin_labels(
    numbers: Mapping[str, float], counts: Mapping[str, int], prefix: str, suffix: str
) -> tuple[dict[str, str], list[str]]:
    """Each cell's range, and the ranges in order. They hold about equally many rows each.

    A range includes its lower edge and not its upper one.
    """
    ordered = np.sort(np.repeat(list(numbers.values()), [counts[cell] for cell in numbers]))
    edges = _round_edges(ordered, _even_cuts(ordered))
    unit = suffix if suffix in ("", "%") else f" {suffix}"
    texts = [prefix + number_text(edge) for edge in edges]
    ranges = [
        f"under {texts[0]}{unit}",
        *(f"{low} to under {high}{unit}" for low, high in itertools.pairwise(texts)),
        f"{texts[-1]}{unit} or more",
    ]
    return {cell: ranges[bisect.bisect_right(edges, number)] for cell, number in numbers.items()}, ranges


def _even_cuts(ordered: Floats) -> list[int]:
    """Where each later bin starts. A very common number fills one bin, and the rest share the others."""
    cuts, start = [], 0
    for remaining in range(BINS, 1, -1):
        target = ordered[start + (len(ordered) - start) // remaining]
        start = int(np.searchsorted(ordered, target, "right" if target == ordered[start] else "left"))
        if start == len(ordered):
            break
        cuts.append(start)
    return cuts


def _round_edges(ordered: Floats, cuts: list[int]) -> list[float]:
    """For each cut, the roundest number that moves under a fifth of either neighbouring bin."""
    edges = []
    for before, cut, after in zip([0, *cuts], cuts, [*cuts[1:], len(ordered)], strict=False):
        exact = float(ordered[cut])
        low, high = ordered[cut - 1 - (cut - before) // 5], ordered[cut + (after - cut) // 5]
        rounded = (float(f"{exact:.{digits}g}") for digits in range(1, 17))
        edges.append(next((edge for edge in rounded if low < edge <= high), exact))
    return edges
