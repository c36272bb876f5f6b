"""Seeded random shops. A seed's shop never changes, so nothing here may be edited.

Only `Random.random` is called, whose sequence Python promises, and every figure is rounded.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from random import Random
from types import MappingProxyType
from typing import TypeVar

from ..._core import Catalog, Item, Population
from ..._support import check_count

SPLITS: Mapping[str, range] = MappingProxyType({"train": range(1_000), "test": range(1_000_000, 1_000_100)})
"""The seeds of the shops to learn from, and of those to report on."""

MOST_ATTRIBUTES, MOST_VALUES, MOST_ITEMS, MOST_PATIENCE = 4, 5, 48, 7

_FEWEST_ITEMS = 20
_VALUES = {
    "color": "red blue green white black",
    "size": "tiny small medium large huge",
    "material": "wood steel clay glass stone",
    "pattern": "plain striped dotted checked floral",
    "style": "classic modern rustic playful formal",
    "finish": "matte glossy brushed glazed rough",
    "shape": "round square oval tall flat",
    "season": "spring summer autumn winter holiday",
}
_NAMES = (
    "alder aspen aster basil beech birch briar cedar clover cosmos dahlia daisy elm fennel fern flax "
    "gorse hazel heath holly iris ivy juniper larch laurel lily linden lotus lupin maple moss myrtle "
    "oak pansy peony pine poppy reed rowan sorrel spruce tansy thyme tulip vetch willow yarrow yew"
)

_T = TypeVar("_T")


class _Draws:
    def __init__(self, seed: int) -> None:
        self.uniform = Random(seed).random

    def between(self, low: float, high: float) -> float:
        return round(low + (high - low) * self.uniform(), 2)

    def whole(self, low: int, high: int) -> int:
        return low + int((high - low + 1) * self.uniform())

    def mostly_low(self, high: float) -> float:
        return round(high * self.uniform() ** 2, 2)

    def shuffled(self, things: Sequence[_T]) -> list[_T]:
        return sorted(things, key=lambda _: self.uniform())


def generate_shop(seed: int) -> tuple[Catalog, Population]:
    """The catalog and the v1 population of a seed. docs/generated.md has the ranges."""
    return _generated(check_count("a shop's seed", seed, 0, 2**32 - 1))


@lru_cache(maxsize=2_048)
def _generated(seed: int) -> tuple[Catalog, Population]:
    draw, name = _Draws(seed), f"shop-{seed}"
    catalog = _catalog(draw, name)
    each, least_patient = catalog.attributes, draw.whole(0, 3)
    return catalog, Population.independent(
        name=name,
        rules="v1",
        patience=range(least_patient, least_patient + draw.whole(2, 5)),
        question_cost=round(0.01 * 15 ** draw.uniform(), 3),
        cares=draw.between(0, 1),
        catch=draw.between(0, 1),
        warn=draw.between(0, 1),
        retry=draw.between(0, 1),
        browse=draw.between(0.05, 0.6),
        shelf=draw.whole(2, 6),
        volunteer=draw.between(0, 0.3),
        opens=[draw.between(0, 0.5) for _ in each],
        noise=[draw.mostly_low(0.6) for _ in each],
        indifferent=[draw.mostly_low(0.6) for _ in each],
    )


def _catalog(draw: _Draws, name: str) -> Catalog:
    attributes = draw.shuffled(list(_VALUES))[: MOST_ATTRIBUTES - (draw.uniform() < 0.25)]
    sizes = [0]
    while math.prod(sizes) < _FEWEST_ITEMS:
        sizes = [draw.whole(2, MOST_VALUES) for _ in attributes]
    values = [draw.shuffled(_VALUES[a].split())[:size] for a, size in zip(attributes, sizes, strict=True)]

    def any_row() -> list[str]:
        return [column[draw.whole(0, len(column) - 1)] for column in values]

    # Items come in families, whose values they keep with a chance: that correlates the attributes.
    families, likeness = [any_row() for _ in range(draw.whole(2, 5))], draw.between(0, 0.8)
    count, rows = draw.whole(_FEWEST_ITEMS, min(MOST_ITEMS, math.prod(sizes))), dict[tuple[str, ...], None]()
    while len(rows) < count:
        choices = zip(families[draw.whole(0, len(families) - 1)], any_row(), strict=True)
        rows[tuple(kept if draw.uniform() < likeness else other for kept, other in choices)] = None
    skew = draw.between(0, 1.2)
    popularities = draw.shuffled([round(100 * rank**-skew, 1) for rank in range(1, count + 1)])
    items = map(Item, draw.shuffled(_NAMES.split()), draw.shuffled(list(rows)), popularities)
    return Catalog(attributes, items, name=name)
