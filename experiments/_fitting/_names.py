"""Matching the words in a table of events to a catalog, however either file spelled them."""

from __future__ import annotations

from contextlib import suppress
from functools import cache, cached_property

from garden_gym import Catalog, InputError
from garden_gym._errors import unknown_name
from garden_gym._reading import Table
from garden_gym._reading.cells import fold, is_missing, name_key, number_text, split_unit, tidy
from garden_gym._rules import ValueIds


class Names:
    """Looks up attributes, values and items. An exact spelling comes first."""

    def __init__(self, catalog: Catalog, table: Table) -> None:
        self.catalog, self._table = catalog, table
        self.attribute = cache(self._attribute)
        self.value = cache(self._value)
        self.item = cache(self._item)

    def answer(self, attribute: str, text: str) -> int | None:
        """An answer's value id, or None for a blank or NA that is not itself a value."""
        if is_missing(text) and fold(text) not in map(fold, self.catalog.values[self.attribute(attribute)]):
            if fold(text) in ("unknown", "?"):  # They did answer, so this must not count as leaving.
                return self.value(attribute, text)
            return None
        return self.value(attribute, text)

    def item_with(self, values: ValueIds) -> int:
        """The first item with these values."""
        catalog = self.catalog
        if [catalog.attribute_of[value] for value in values] != list(range(len(catalog.attributes))):
            raise InputError(f"an item needs its name, or one value each of {', '.join(catalog.attributes)}")
        if values not in self._first_items:
            raise InputError(f"no item is {', '.join(catalog.value_names[value] for value in values)}")
        return self._first_items[values]

    @cached_property
    def _first_items(self) -> dict[ValueIds, int]:
        catalog = self.catalog
        return dict(zip(map(tuple, catalog.combinations.tolist()), catalog.first_item.tolist(), strict=True))

    @cached_property
    def _spellings(self) -> list[dict[str, list[int]]]:
        found: list[dict[str, list[int]]] = [{} for _ in self.catalog.attributes]
        for value, name in enumerate(self.catalog.value_names):
            found[self.catalog.attribute_of[value]].setdefault(_value_key(name), []).append(value)
        return found

    def _attribute(self, text: str) -> int:
        attributes = self.catalog.attributes
        matches = [a for a, name in enumerate(attributes) if name_key(name) == name_key(text)]
        return matches[0] if len(matches) == 1 else self.catalog.attribute_index(text)

    def _value(self, attribute: str, text: str) -> int:
        catalog, a = self.catalog, self.attribute(attribute)
        if text in catalog.values[a]:
            return catalog.offsets[a] + catalog.values[a].index(text)
        spellings = [text]
        with suppress(InputError):
            figure = split_unit(text)[1]
            if (number := self._table.number(figure)) is not None:
                spellings.append(text.replace(figure, number_text(number), 1))
        for spelling in spellings:
            if len(matches := self._spellings[a].get(_value_key(spelling), [])) == 1:
                return matches[0]
        raise unknown_name(catalog.attributes[a], text, catalog.values[a])

    def _item(self, text: str) -> int:
        try:
            return self.catalog.item_index(tidy(text))
        except InputError as error:
            if str(error).startswith("unknown"):
                raise
            raise InputError(
                f"several different items are named {text!r:.80}: give a row for each of the item's values"
            ) from error


def _value_key(text: str) -> str:
    return ";".join(sorted({fold(part).removesuffix(".") for part in text.split(";")} - {""}))
