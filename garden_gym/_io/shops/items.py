"""Items from cleaned rows: merged where asked, and each with a name of its own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

from ..._core import MAX_ITEMS, Item
from ..._support import InputError, Remarks
from ..tables import Table, counted, is_missing, listed, tidy
from .columns import Column
from .listings import Listing
from .several import check_forms

_BARE_VALUES = frozenset({"yes", "true", "false", "unknown", "none", "low", "medium", "moderate", "high"})


def read_names(cells: Sequence[str]) -> list[str]:
    """Names as written, and "" where missing. Single words ("Apple", "PLUM") are put in lower case."""
    names = ["" if is_missing(name) else name for name in map(tidy, cells)]
    return [name.lower() for name in names] if "".join(names).isalpha() else names


def items_of(
    table: Table,
    columns: list[Column],
    names: list[str],
    weights: list[float],
    listings: list[Listing],
    merge: bool,
    remarks: Remarks,
) -> list[Item]:
    """The items of a table's columns. A row with several forms gives one for each, with the same SKU."""
    attributes = [column.name for column in columns]
    rows = list(zip(*(column.values for column in columns), strict=True))
    exact = [(column.name, column.amounts) for column in columns if column.amounts]
    listings = [
        Listing(*listing[:3], tuple((a, n) for a, numbers in exact if (n := numbers[r]) is not None))
        for r, listing in enumerate(listings)
    ]
    several = {a: column.forms for a, column in enumerate(columns) if column.forms}
    if not several:
        return make_items(attributes, names, rows, weights, listings, merge, remarks)
    check_forms(table, columns)
    forms = []
    for r, whole in enumerate(_unique(attributes, names, rows, remarks)):
        sku, link, in_stock, amounts = listings[r]
        picks = [dict(zip(several, p, strict=True)) for p in product(*(own[r] for own in several.values()))]
        for pick in picks:
            label = ", ".join(value for a, value in pick.items() if len(several[a][r]) > 1)
            more = tuple((attributes[a], n) for a, v in pick.items() if (n := several[a][r][v]) is not None)
            name = names[r] and (f"{whole} ({label})" if label else whole)
            row = tuple(pick.get(a, value) for a, value in enumerate(rows[r]))
            listing = Listing(sku or whole, link, in_stock, amounts + more)
            forms.append((name, row, weights[r] / len(picks), listing))
    remarks.note(
        f"An item comes in each of its values of {', '.join(attributes[a] for a in several)}: "
        f"{counted(len(rows), 'row')} became {counted(len(forms), 'item')}."
    )
    names, rows, weights, listings = map(list, zip(*forms, strict=True))
    return make_items(attributes, names, rows, weights, listings, merge, remarks)


def make_items(
    attributes: Sequence[str],
    names: Sequence[str],
    rows: Sequence[tuple[str, ...]],
    weights: Sequence[float],
    listings: Sequence[Listing],
    merge: bool,
    remarks: Remarks,
) -> list[Item]:
    """One item for each row, or with `merge` for each combination, named after its most popular row.

    A merged item has the listing of its most popular row in stock. Its name does not depend on the stock.
    """
    if merge:
        groups: dict[tuple[str, ...], list[int]] = {}
        for r, row in enumerate(rows):
            groups.setdefault(row, []).append(r)
        remarks.note(
            f"Rows with equal values were merged: {len(rows):,} became {counted(len(groups), 'item')}."
        )
        ranked = [sorted(group, key=lambda r: (not names[r], -weights[r])) for group in groups.values()]
        names = [names[group[0]] for group in ranked]
        listings = [listings[max(group, key=lambda r: listings[r].in_stock)] for group in ranked]
        weights = [math.fsum(weights[r] for r in group) for group in groups.values()]
        rows = list(groups)
    if len(rows) > MAX_ITEMS:
        fix = "choose fewer attributes" if merge else "merge equal rows with --merge"
        raise InputError(f"there are {len(rows):,} items and the limit is {MAX_ITEMS:,}: {fix}")
    named = zip(_unique(attributes, names, rows, remarks), rows, weights, listings, strict=True)
    return [
        Item(name, row, weight, sku=sku, link=link, in_stock=in_stock, amounts=amounts)
        for name, row, weight, (sku, link, in_stock, amounts) in named
    ]


def _unique(
    attributes: Sequence[str], names: Sequence[str], rows: Sequence[tuple[str, ...]], remarks: Remarks
) -> list[str]:
    nameless = dict.fromkeys(row for name, row in zip(names, rows, strict=True) if not name)
    made_up = {row: _describe(attributes, row) for row in nameless}
    if made_up:
        example = next(iter(made_up.values()))
        remarks.note(f"Names were made up for {counted(names.count(''), 'item')}, such as {example!r:.120}.")
    reserved = set(map(_key, names))  # The first item with a given name keeps it.
    used: set[str] = set()
    copies: dict[str, int] = {}
    unique, repeated = [], {}
    for given, row in zip(names, rows, strict=True):
        name = given or made_up[row]
        key = _key(name)
        if key in used or (not given and key in reserved):
            copy = copies.get(key, 1) + 1
            while (numbered := f"{key} ({copy})") in reserved or numbered in used:
                copy += 1
            copies[key], name = copy, f"{name} ({copy})"
            if given:
                repeated[key] = repr(name)
            key = numbered
        used.add(key)
        unique.append(name)
    if repeated:
        remarks.note(f"Repeated names got a number: {listed(list(repeated.values()), 3)}.")
    return unique


def _key(name: str) -> str:
    return " ".join(name.split()).casefold()


def _describe(attributes: Sequence[str], row: tuple[str, ...]) -> str:
    """The values, each after its attribute's name where it would say nothing alone."""
    return ", ".join(
        f"{attribute} {value}"
        if len(value) < 3 or value in _BARE_VALUES or any(map(str.isdigit, value))
        else value
        for attribute, value in zip(attributes, row, strict=True)
    )
