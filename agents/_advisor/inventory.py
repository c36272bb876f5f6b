"""A catalog's items as arrays, to say quickly which are in stock and how near each is to a wish."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import cast

import numpy as np

from garden_gym import Catalog, InputError, Item
from garden_gym._io.shops import number_in
from garden_gym._support import Bools, Floats, Ints, check_count

from .advice import Relaxation

Stock = Mapping[str, float] | Collection[str]

ITEMS_LISTED = 3


class Inventory:
    """It never changes. An item without a SKU goes by its name."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog, items = catalog, catalog.items
        self.keys = [item.sku or item.name for item in items]
        self.by_key: dict[str, list[int]] = {}
        for index, key in enumerate(self.keys):
            self.by_key.setdefault(key, []).append(index)
        self._products = np.array(
            [self.by_key[item.sku][0] if item.sku else i for i, item in enumerate(items)]
        )
        self.columns = np.ascontiguousarray(catalog.combinations[catalog.combination_of].T, dtype=np.int16)
        self.popularity = np.array([item.popularity for item in items]) + 1e-100
        self._listed_stock = [item.in_stock for item in items]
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
            return np.array(self._listed_stock)
        if isinstance(stock, str | bytes) or not isinstance(stock, Collection):
            raise InputError(
                f"stock must list the SKUs in stock, or map SKUs to quantities, not {stock!r:.80}"
            )
        # A few unknown SKUs are new products. A whole list of them is written in another way.
        suspect = 2 * len(stock) > len(self.keys) or not isinstance(next(iter(stock), ""), str)
        if suspect and self.by_key.keys().isdisjoint(stock):
            raise InputError(f"stock names no SKU of this catalog, such as {self.keys[0]!r}")
        if not isinstance(stock, Mapping):
            known = stock if isinstance(stock, set | frozenset) else set(stock)
            return np.fromiter(map(known.__contains__, self.keys), np.bool_, len(self.keys))
        try:
            return ~(
                np.fromiter(map(stock.get, self.keys, self._listed_stock), np.float64, len(self.keys)) <= 0
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"a quantity in stock must be a number, true or false ({error})") from error

    def named(self, item: str | int) -> list[int]:
        """The rows of an item, given its SKU, its name or an index."""
        if isinstance(item, str) and item in self.by_key:
            return self.by_key[item]
        index = self.catalog.item_index(item) if isinstance(item, str) else item
        index = check_count("an item's index", index, 0, len(self.keys) - 1)
        return self.by_key.get(self.catalog.items[index].sku or "", [index])

    def misses(self, wishes: Mapping[int, Bools]) -> Ints:
        """How many of the wishes each item misses."""
        return cast(Ints, sum((~met for met in wishes.values()), np.zeros(len(self.keys), np.int8)))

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
        ways, way = np.unique(missed, return_inverse=True)
        return tuple(
            Relaxation(
                attributes=tuple(name for a, name in enumerate(self.catalog.attributes) if ways[at] >> a & 1),
                count=len(np.unique(self._products[nearest[way == at]])),
                items=self.offered(islice(self.distinct(nearest[way == at]), ITEMS_LISTED)),
            )
            for at in np.argsort(-np.bincount(way, self.popularity[nearest]), kind="stable")
            if ways[at]
        )

    def _amounts(self, attribute: int, exact: Sequence[Mapping[str, float]]) -> Floats | None:
        catalog, name = self.catalog, self.catalog.attributes[attribute]
        numbers = np.array(list(map(number_in, catalog.values[attribute])))
        amounts: Floats = np.array([own.get(name, np.nan) for own in exact])
        amounts = np.where(
            np.isnan(amounts), numbers[self.columns[attribute] - catalog.offsets[attribute]], amounts
        )
        return None if np.isnan(amounts).all() else amounts
