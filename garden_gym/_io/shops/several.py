"""Items that come in each of the values in a cell."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from ..._core import MAX_ITEMS
from ..._support import InputError
from ..tables import Table, fold, is_missing
from .columns import Column, read_column

MAX_FORMS = 1_000
"""Of one row."""

_PLAIN_MARKS = re.compile(r"[;|\n]")
_MARKS = re.compile(r"(?<!\d)[,/]|[,/](?!\d)")


def parts_of(cell: str) -> list[str]:
    """A cell's values. Commas and slashes part them where no plainer mark does, but not in 2,5 or 1/2."""
    if is_missing(cell):
        return [""]
    parts = _PLAIN_MARKS.split(cell)
    if len(parts) == 1:
        parts = re.split("[,/]", cell) if cell.count(",") > 1 else _MARKS.split(cell)
    return [part for raw in parts if not is_missing(part := raw.strip(" []'\""))] or [""]


def holds_several(cells: Iterable[str]) -> bool:
    """Whether some cells list short values: with semicolons, or ones that other cells have too."""
    parts = {cell: parts_of(cell) for cell in set(map(fold, cells))}
    uses = Counter(part for own in parts.values() for part in set(own))
    return any(
        len(own) > 1 and max(map(len, own)) < 40 and (";" in cell or all(uses[part] > 1 for part in own))
        for cell, own in parts.items()
    )


def read_several(table: Table, position: int, *, bins: bool) -> Column:
    """A column whose `forms` give each row its own values."""
    cells = table.cells(position)
    parts = {cell: parts_of(cell) for cell in set(cells)}
    rows = [[part] for cell in cells for part in parts[cell]]
    lines = [line for cell, line in zip(cells, table.lines, strict=True) for _ in parts[cell]]
    spread = replace(table, columns=[table.columns[position]], rows=rows, lines=lines)
    column = read_column(spread, 0, bins=bins)
    pairs = zip(column.values, column.amounts or itertools.repeat(None), strict=False)
    forms = [dict(itertools.islice(pairs, len(parts[cell]))) for cell in cells]
    values = [";".join(sorted(own)) for own in forms]
    return replace(column, position=position, values=values, amounts=[], forms=forms)


def check_forms(table: Table, columns: list[Column]) -> None:
    """Refuse more combinations than a catalog can use, before any is made."""
    sizes = [math.prod(map(len, own)) for own in zip(*(c.forms for c in columns if c.forms), strict=True)]
    if max(sizes) > MAX_FORMS or sum(sizes) > MAX_ITEMS:
        raise InputError(
            f"{table.where(sizes.index(max(sizes)))}: the values of "
            f"{', '.join(column.name for column in columns if column.forms)} combine to {max(sizes):,} items "
            f"here and {sum(sizes):,} in all, and the limits are {MAX_FORMS:,} and {MAX_ITEMS:,}: "
            "name fewer columns in --several or --attributes"
        )
