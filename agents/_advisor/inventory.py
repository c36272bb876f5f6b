"""A catalog's items as arrays, to say quickly which are in stock and how near each is to a wish."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse, islice, repeat
from typing import cast

import numpy as np

from garden_gym import Catalog, InputError, Item
from garden_gym._io.shops import number_in
from garden_gym._io.tables import fold
from garden_gym._support import Bools, Floats, Ints, check_count

from .advice import Relaxation, key_of

Stock = Mapping[str, float] | Collection[str]

ITEMS_LISTED = 3
_UNNAMED = -np.inf


class Inventory:
    """It never changes. SKUs match in any letter case, since the catalog may have changed a name's."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog, items = catalog, catalog.items
        self._skus: dict[str, int] = {}
        self._listings = np.array([self._skus.setdefault(key_of(item), len(self._skus)) for item in items])
        self._folded = {fold(sku): number for sku, number in self._skus.items()}
        self._products = np.where([bool(item.sku) for item in items], self._listings, ~np.arange(len(items)))
        self.columns = np.ascontiguousarray(catalog.combinations[catalog.combination_of].T, dtype=np.int16)
        self.popularity = np.array([item.popularity for item in items]) + 1e-100
        self._listed_stock = np.array([item.in_stock for item in items])
        rank = np.argsort(catalog.by_popularity)[catalog.combination_of]
        self._by_rules, self._by_sales = np.argsort(rank, kind="stable"), np.lexsort((-self.popularity, rank))
        exact = [dict(item.amounts) for item in items]
        self.amounts = [self._amounts(attribute, exact) for attribute in catalog.actions.asks]
        """By attribute, each item's number, if they have numbers."""

    def having(self, attribute: int, values: Iterable[str]) -> Bools:
        """The items that have one of these values."""
        catalog, chosen = self.catalog, np.zeros(self.catalog.n_values, np.bool_)
        chosen[[catalog.value_id(catalog.attributes[attribute], value) for value in values]] = True
        items: Bools = chosen.take(self.columns[attribute])
        return items

    def in_stock(self, stock: Stock | None) -> Bools:
        """From all the SKUs in stock, or from the quantities of those that changed."""
        if stock is None:
            return self._listed_stock
        if isinstance(stock, str | bytes) or not isinstance(stock, Collection):
            raise InputError(f"stock must list the SKUs in stock, or map SKUs to counts, not {stock!r:.80}")
        try:
            counts = stock if isinstance(stock, Mapping) else dict.fromkeys(stock, 1)
            today = np.fromiter(map(counts.get, self._skus, repeat(_UNNAMED)), np.float64, len(self._skus))
            if np.count_nonzero(today != _UNNAMED) < len(counts):
                for sku in filterfalse(self._skus.__contains__, counts):
                    if (number := self._number(sku)) >= 0 and today[number] == _UNNAMED:
                        today[number] = counts[sku]
        except (TypeError, ValueError) as error:
            raise InputError(f"in stock, a SKU must be text and a count a number ({error})") from error
        # A few unknown SKUs are new products. A whole list of them is written in another way.
        if (today == _UNNAMED).all() and 2 * len(counts) > (counts is stock) * len(today):
            raise InputError(f"stock names no SKU of this catalog, such as {next(iter(self._skus))!r}")
        today, as_exported = today[self._listings], self._listed_stock & (counts is stock)
        return cast(Bools, np.where(today > _UNNAMED, today > 0, as_exported))

    def rows(self, sku: object) -> list[int]:
        """Those of a SKU: none if it is unknown, and several if the item comes in several values."""
        return list(map(int, np.flatnonzero(self._listings == self._number(sku))))

    def named(self, item: str | int | Item) -> list[int]:
        """The rows of an item, which may be given by its SKU, its name or an index."""
        if isinstance(item, str | Item):
            return self.rows(item) or self.named(self.catalog.item_index(key_of(item)))
        index = check_count("an item's index", item, 0, len(self.catalog) - 1)
        return self.rows(self.catalog.items[index]) if self.catalog.items[index].sku else [index]

    def misses(self, wishes: Iterable[Bools]) -> Ints:
        """How many of the wishes each item misses."""
        return cast(Ints, sum((~met for met in wishes), np.zeros(len(self.catalog), np.int8)))

    def unmet(self, wishes: Mapping[int, Bools], item: int) -> tuple[str, ...]:
        """The attributes on which the item misses a wish."""
        return tuple(self.catalog.attributes[a] for a in sorted(wishes) if not wishes[a][item])

    def nearest(self, misses: Ints, allowed: Bools, *, by_rules: bool = False) -> Ints:
        """In the shelf's order. Among equal items the best seller leads, or by the rules the first."""
        order = self._by_rules if by_rules else self._by_sales
        order = order[allowed[order]]
        return order[np.argsort(misses[order], kind="stable")]

    def distinct(
        self, items: Iterable[int], *, shown: Sequence[int] = (), combinations: bool = False
    ) -> Iterator[int]:
        """Each product once, less those `shown`, and perhaps each combination once."""
        products, seen = set(self._products[list(shown)].tolist()), set[int]()
        for item in map(int, items):
            product, combination = self._products.item(item), self.catalog.combination_of.item(item)
            if product not in products and not (combinations and combination in seen):
                products.add(product)
                seen.add(combination)
                yield item

    def offered(self, items: Iterable[int]) -> tuple[Item, ...]:
        """The items, which are in stock today whatever the catalog said."""
        return tuple(replace(self.catalog.items[item], in_stock=True) for item in items)

    def options(self, attribute: int, items: Ints) -> tuple[str, ...]:
        """The values that these items have: numbers from the lowest up, others from the most popular down."""
        values, amounts = self.columns[attribute, items], self.amounts[attribute]
        counts = np.bincount(values)
        order = (
            -np.bincount(values, self.popularity[items])
            if amounts is None
            else np.bincount(values, amounts[items]) / counts.clip(min=1)
        )
        return tuple(self.catalog.value_names[v] for v in np.argsort(order, kind="stable") if counts[v])

    def relaxations(self, wishes: Mapping[int, Bools], nearest: Ints) -> tuple[Relaxation, ...]:
        """The sets of wishes that the `nearest` items miss, the most popular first."""
        missed = sum((~met[nearest] * (1 << attribute) for attribute, met in wishes.items()), 0 * nearest)
        _, first, way = np.unique(missed, return_index=True, return_inverse=True)
        return tuple(
            Relaxation(
                attributes=self.unmet(wishes, nearest[first[at]]),
                count=len(np.unique(self._products[nearest[way == at]])),
                items=self.offered(islice(self.distinct(nearest[way == at]), ITEMS_LISTED)),
            )
            for at in np.argsort(-np.bincount(way, self.popularity[nearest]), kind="stable")
        )

    def _number(self, sku: object) -> int:
        return self._skus.get(key_of(sku), self._folded.get(fold(key_of(sku)), -1))

    def _amounts(self, attribute: int, exact: Sequence[Mapping[str, float]]) -> Floats | None:
        catalog, name = self.catalog, self.catalog.attributes[attribute]
        numbers = np.array(list(map(number_in, catalog.values[attribute])))
        amounts: Floats = np.array([own.get(name, np.nan) for own in exact])
        amounts = np.where(
            np.isnan(amounts), numbers[self.columns[attribute] - catalog.offsets[attribute]], amounts
        )
        return None if np.isnan(amounts).all() else amounts
