"""Catalogs from a preset's name, a file, records or another catalog."""

from __future__ import annotations

import gc
import os
import shlex
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from ..._core import MAX_ATTRIBUTES, Catalog
from ..._support import InputError, Remarks
from ..exports import EXPORT_HEADERS, Export, read_export
from ..tables import Table, counted, listed, read_table, records_in, table_from_records
from .columns import Column, read_column, read_popularity
from .items import items_of, make_items, read_names
from .listings import Listing, read_listings
from .presets import preset_named
from .proposal import export_column, find_name_column, looks_like_popularity, propose, propose_for_export
from .sales import SALES_HEADERS, read_sales
from .several import holds_several, read_several

TableSource = str | os.PathLike[str] | Iterable[Mapping[str, object]]
CatalogSource = TableSource | Catalog


@dataclass(frozen=True, kw_only=True)
class CatalogReading:
    """A catalog, and how it was read."""

    catalog: Catalog
    notes: tuple[str, ...] = ()
    """Every decision, as a sentence."""
    warnings: tuple[str, ...] = ()
    """Those of the notes that the user should always see."""


def load_catalog(
    source: CatalogSource = "garden",
    *,
    attributes: Sequence[str] | str | None = None,
    merge: bool = False,
    name_column: str | None = None,
    popularity_column: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    several: Sequence[str] | str | None = None,
    sales: TableSource | None = None,
) -> Catalog:
    """Load "garden", a table or a shop's export from a file, records, a data frame or a `Catalog`.

    `attributes` chooses and orders the columns to ask about, as a list or separated by commas. Without
    it they are proposed. `merge` makes one item of all rows with the same values, adding their
    popularity. An item comes in each of the values in its cells of the `several` columns. `sales` is a
    second table that gives the popularity by SKU.
    Columns that were left out, and other guesses, are reported in one `UserWarning`.
    """
    reading = read_catalog(
        source, attributes, merge, name_column, popularity_column, sheet, encoding, several, sales
    )
    if reading.warnings:
        warnings.warn(f"catalog {reading.catalog.name!r}: {' '.join(reading.warnings)}", stacklevel=2)
    return reading.catalog


def read_catalog(
    source: CatalogSource = "garden",
    attributes: Sequence[str] | str | None = None,
    merge: bool = False,
    name_column: str | None = None,
    popularity_column: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    several: Sequence[str] | str | None = None,
    sales: TableSource | None = None,
) -> CatalogReading:
    """As `load_catalog`, but return the notes and warnings with the catalog."""
    wanted, spread = _column_names(attributes, "attributes"), _column_names(several or None, "several") or []
    if preset_named(source, "catalog", ["garden"]):
        source = _garden()
    if isinstance(source, Catalog):
        if spread or sales is not None or (name_column, popularity_column, sheet, encoding) != (None,) * 4:
            raise InputError(
                "each of --name-column, --popularity-column, --sheet, --encoding, --several and --sales "
                f"applies to a file, and the catalog {source.name!r} is already loaded: leave that option out"
            )
        return _from_catalog(source, wanted, merge)
    if sales is not None and popularity_column:
        raise InputError("--sales and --popularity-column both give the popularity: leave one out")
    with _collector_paused():
        expect = [name_column or "name", popularity_column or "popularity", *(wanted or ()), *EXPORT_HEADERS]
        table = _table_of(source, "the catalog", expect, sheet, encoding)
        sold = None if sales is None else _table_of(sales, "the sales", SALES_HEADERS)
        name = Path(source).stem if isinstance(source, str | os.PathLike) else "custom"
        return _from_table(table, name, wanted, merge, name_column, popularity_column, spread, sold)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows form no cycles, and scanning them again and again makes a large table cost more per row."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@cache
def _garden() -> Catalog:
    plain = read_catalog(Path(__file__).parents[2] / "data" / "garden.csv").catalog
    return Catalog(plain.attributes, plain.items, name="garden", adjectives=True)


def _column_names(attributes: Sequence[str] | str | None, what: str) -> list[str] | None:
    if attributes is None:
        return None
    given: object = attributes.split(",") if isinstance(attributes, str) else attributes
    parts = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(name, str) for name in parts):
        raise InputError(f"{what} must be a list of column names, not {attributes!r:.80}")
    names = [name for part in parts if (name := str(part).strip())]
    if not 1 <= len(names) <= MAX_ATTRIBUTES:
        raise InputError(f"name 1 to {MAX_ATTRIBUTES} columns in {what}, not {len(names)}")
    return names


def _table_of(
    source: Any, what: str, expect: Sequence[str], key: str | int | None = None, encoding: str | None = None
) -> Table:
    if isinstance(source, str | os.PathLike):
        return read_table(source, expect=expect, sheet=key, encoding=encoding)
    remarks = Remarks()
    if hasattr(source, "to_dicts"):  # Polars
        source = source.to_dicts()
    elif hasattr(source, "columns") and hasattr(source, "to_dict"):  # pandas
        named_index = any(getattr(getattr(source, "index", None), "names", ()))
        source = (source.reset_index() if named_index else source).to_dict("records")
    elif isinstance(source, Mapping):
        source = records_in(source, what, key, remarks)
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        kinds = 'a catalog is "garden", a Catalog,' if what == "the catalog" else f"{what} are"
        raise InputError(f"{kinds} a path or a list of records, not {source!r:.80}")
    return table_from_records(enumerate(source, 1), what, "record", remarks)


def _from_catalog(catalog: Catalog, wanted: list[str] | None, merge: bool) -> CatalogReading:
    everything = list(range(len(catalog.attributes)))
    kept = everything if wanted is None else [catalog.attribute_index(name) for name in wanted]
    if kept == everything and not merge:
        return CatalogReading(catalog=catalog)
    attributes, remarks = [catalog.attributes[a] for a in kept], Remarks()
    names = [item.name for item in catalog.items]
    rows = [tuple(item.values[a] for a in kept) for item in catalog.items]
    listings = [
        Listing(item.sku, item.link, item.in_stock, tuple(p for p in item.amounts if p[0] in attributes))
        for item in catalog.items
    ]
    weights = [item.popularity for item in catalog.items]
    items = make_items(attributes, names, rows, weights, listings, merge, remarks)
    # The other attributes are adjectives only while the noun stays in front.
    narrowed = Catalog(attributes, items, name=catalog.name, adjectives=catalog.adjectives and kept[0] == 0)
    return CatalogReading(catalog=narrowed, notes=tuple(remarks.notes))


def _from_table(
    table: Table,
    name: str,
    wanted: list[str] | None,
    merge: bool,
    name_column: str | None,
    popularity: str | None,
    several: list[str],
    sales: Table | None,
) -> CatalogReading:
    remarks = Remarks(list(table.notes), list(table.warnings))
    if export := read_export(table, several, remarks):
        table = export.table
    else:
        table = _without_headings(table, remarks)
        rows, width = counted(len(table.rows), "row"), counted(len(table.columns), "column")
        remarks.note(f"The table has {rows} and {width}.")
    asked, spread = ([table.index(column) for column in given] for given in (wanted or (), several))
    popular = table.find("popularity") if sales else _find_popularity(table, popularity, asked, remarks)
    taken = [] if popular is None else [popular]
    named = table.index(name_column) if name_column else find_name_column(table, taken + asked + spread)
    if named is None:
        remarks.note("No column has names: choose one with --name-column.")
        names = [""] * len(table.rows)
    else:
        if not export:
            remarks.note(f"Names come from the column {table.columns[named]!r}.")
        names = read_names(table.cells(named))
        taken.append(named)
    listings = read_listings(table, Remarks() if export else remarks)
    if sales:
        keys = [listing.sku for listing in listings], names, export.products if export else []
        weights = read_sales(sales, keys, remarks)
    else:
        weights = [1.0] * len(table.rows) if popular is None else read_popularity(table, popular)

    columns = _read_attributes(table, export, asked, spread, taken, remarks)
    items = items_of(table, columns, names, weights, listings, merge, remarks)
    catalog = Catalog([column.name for column in columns], items, name=name)
    return CatalogReading(catalog=catalog, notes=tuple(remarks.notes), warnings=tuple(remarks.warnings))


def _read_attributes(
    table: Table,
    export: Export | None,
    asked: list[int],
    several: list[int],
    taken: list[int],
    remarks: Remarks,
) -> list[Column]:
    if asked and (unasked := [repr(table.columns[c]) for c in several if c not in asked]):
        raise InputError(f"--several names {listed(unasked)}, which --attributes does not: add it there")
    given = {c: read_several(table, c, bins=not (export and c in export.options)) for c in several}
    if asked:
        read = partial(export_column, export) if export else partial(read_column, table)
        columns = [given.get(c) or read(c) for c in asked]
    elif export:
        columns = propose_for_export(export, list(given.values()), remarks)
    else:
        columns = propose(table, taken, list(given.values()), remarks)
    for column in columns:
        remarks.notes += column.remarks.notes
        remarks.warnings += column.remarks.warnings
        if not column.forms and holds_several(column.counts):
            remarks.note(
                f"In {column.name}, some cells list several values, which count as one. "
                f"To let an item come in each, add --several {shlex.quote(column.name)}."
            )
    return columns


def _without_headings(table: Table, remarks: Remarks) -> Table:
    """A few rows with one cell each, among full ones, are section headings or remarks."""
    width = len(table.columns)
    lone = {r: table.lines[r] for r, row in enumerate(table.rows) if row.count("") == width - 1}
    if width < 3 or not 0 < len(lone) <= len(table.rows) / 2:
        return table
    where = f"{table.unit} {listed(list(lone.values()))}"
    # Two blank cells can well belong to an item.
    if width == 3 and table.find("popularity") is None:
        remarks.warn(f"Rows with one cell only were kept as items: {where}. Delete any that are headings.")
        return table
    remarks.warn(f"Skipped as headings, having one cell only: {where}. To keep an item, write NA in its row.")
    kept = [r for r in range(len(table.rows)) if r not in lone]
    return replace(table, rows=[table.rows[r] for r in kept], lines=[table.lines[r] for r in kept])


def _find_popularity(table: Table, chosen: str | None, asked: list[int], remarks: Remarks) -> int | None:
    position = table.index(chosen) if chosen else table.find("popularity")
    if position is not None and (chosen or position not in asked):
        remarks.note(f"Popularity comes from the column {table.columns[position]!r}.")
        return position
    remarks.note("No column gives popularity, so every row is equally popular.")
    for c, header in enumerate(table.columns):
        if c not in asked and looks_like_popularity(header):
            remarks.warn(f"To weigh the items by {header!r}, name it with --popularity-column.")
            break
    return None
