"""Choosing the columns that make good questions, and the one that names the items."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Collection

from ..._core import MAX_VALUES
from ..._support import InputError, Remarks
from ..exports import Export
from ..tables import AmbiguousNumber, Table, listed, looks_like_date, looks_numeric, name_key
from .columns import UNKNOWN, Column, read_column
from .several import holds_several, read_several
from .unanswerable import SAMPLE, sample_of, unanswerable

MAX_PROPOSED = 6
MAX_PROPOSED_VALUES = 30
EASY_COMBINATIONS = 500
"""Among too many columns, the proposal stops growing here, to keep the exact solver quick."""

_NAME_HEADERS = ("name", "product name", "item name", "common name", "display name")
_LIKELY_NAME_HEADERS = ("title", "product", "item", "model", "label")
_DEMAND_HEADERS = ("sales", "units sold", "sold", "orders", "purchases", "demand", "views")
_ID_HEADER = re.compile(
    r"(^|[\W_])(id|sku|mpn|uuid|guid|ean|upc|gtin|isbn|asin|barcode|url|phone|zip|postcode)$"
    r"|^(#|unnamed: 0)$",
    re.I,
)
_TEXT_HEADER = re.compile(r"description|notes?|comments?|remarks?|summary", re.I)


def find_name_column(table: Table, taken: Collection[int]) -> int | None:
    """A column headed like a name, or else the first that has different short words in each row."""
    if (named := table.find(*_NAME_HEADERS)) is not None:
        return named
    free = [c for c in range(len(table.columns)) if c not in taken]
    samples = {c: sample_of(table, c) for c in free}
    distinct = [c for c in free if len(set(samples[c])) > 0.8 * min(len(table.rows), SAMPLE)]
    for c in distinct:
        if table.columns[c].lower().endswith("name") or c == table.find(*_LIKELY_NAME_HEADERS):
            return c
    worded = [c for c in distinct if _are_short_words(samples[c])]
    worded.sort(key=lambda c: _is_id(table.columns[c], samples[c]))
    # In a short table, a column of colours can differ in each row too.
    return worded[0] if worded and len(table.rows) > 10 and len(free) + len(taken) > 1 else None


def looks_like_popularity(header: str) -> bool:
    """Whether a column seems to say how often each item is wanted."""
    key = name_key(header)
    alike = "popularity" in key or difflib.get_close_matches(key, ["popularity"], cutoff=0.8)
    return bool(alike) or key in map(name_key, _DEMAND_HEADERS)


def propose(table: Table, taken: Collection[int], given: list[Column], remarks: Remarks) -> list[Column]:
    """The `given` columns, and up to `MAX_PROPOSED` others to ask about, in the table's order."""
    others = set(range(len(table.columns))) - {*taken, *(column.position for column in given)}
    verdicts = {c: _judge(table, c) for c in sorted(others)}
    usable = [verdict for verdict in verdicts.values() if isinstance(verdict, Column)]
    chosen = usable if len(usable) <= MAX_PROPOSED else _best(usable)
    return _announce(table, given + chosen, verdicts, remarks)


def propose_for_export(export: Export, given: list[Column], remarks: Remarks) -> list[Column]:
    """The kind, maker, color, size and price, then the options and details that most variants have."""
    table, done = export.table, {column.position for column in given}
    leading = export.basics + [c for c in export.options if table.columns[c] in ("color", "colour", "size")]
    verdicts: dict[int, Column | str] = {}
    for c in sorted({*export.basics, *export.options, *export.details} - done):
        verdicts[c] = column = _judge(table, c) if c in export.details else export_column(export, c)
        if isinstance(column, Column):
            if set(column.counts) == {UNKNOWN}:
                del verdicts[c]
            elif len(column.counts) == 1 and len(table.rows) > 1:
                verdicts[c] = "the same in every row"
            elif len(column.counts) > MAX_VALUES // MAX_PROPOSED:
                verdicts[c] = "too many different values"
            elif column.counts[UNKNOWN] > 0.95 * len(table.rows) and c not in leading:
                verdicts[c] = "mostly empty"
    usable = [verdict for verdict in verdicts.values() if isinstance(verdict, Column)]
    usable.sort(key=lambda c: (c.position not in leading, c.position in export.details, c.counts[UNKNOWN]))
    return _announce(table, given + usable[:MAX_PROPOSED], verdicts, remarks)


def export_column(export: Export, position: int) -> Column:
    """An export's column. An option is never binned, since a customer needs exactly their size."""
    if position in export.open_options:
        return read_several(export.table, position, bins=False)
    return read_column(export.table, position, bins=position not in export.options)


def _announce(
    table: Table, chosen: list[Column], verdicts: dict[int, Column | str], remarks: Remarks
) -> list[Column]:
    chosen = sorted(chosen, key=lambda column: column.position)
    names = [column.name for column in chosen]
    left_out = {table.columns[c].lower(): why for c, why in verdicts.items() if isinstance(why, str)}
    spare = [v.name for v in verdicts.values() if isinstance(v, Column) and v.name not in names]
    left_out |= dict.fromkeys(spare, "usable, but enough were chosen")
    reasons = "; ".join(
        f"{listed([name for name, reason in left_out.items() if reason == why], 12)} ({why})"
        for why in dict.fromkeys(left_out.values())
    )
    if not chosen:
        why = f"left out {reasons}" if reasons else f"its only columns are {listed(table.columns)}"
        raise InputError(f"{table.source} has no column to ask about: {why}; name some with --attributes")
    if left_out:
        remarks.warn(
            f"Proposed attributes: {', '.join(names)}. Customers tend to open with the first. "
            "Choose and order them with --attributes."
        )
        remarks.warn(f"Left out: {reasons}.")
    else:
        remarks.note(f"Every column to ask about is an attribute: {', '.join(names)}.")
    return chosen


def _judge(table: Table, position: int) -> Column | str:
    """The column, or why it makes a poor question."""
    header, sample, rows = table.columns[position], sample_of(table, position), len(table.rows)
    if len(sample) < min(rows, SAMPLE) / 3:
        return "mostly empty"
    if _is_id(header, sample):
        return "ids"
    if looks_like_popularity(header) and all(map(looks_numeric, sample)):
        return "popularity"
    if _is_free_text(sample) or (_TEXT_HEADER.fullmatch(header) and len(set(sample)) > 1):
        return "free text"
    if why := unanswerable(table, position):
        return why
    too_many = (
        "several values in a cell: try --several" if holds_several(sample) else "too many different values"
    )
    words = {cell for cell in sample if not looks_numeric(cell)}
    if len(words) > 10 * MAX_PROPOSED_VALUES:  # No cleaning would bring so many down to a few.
        return too_many
    try:
        column = read_column(table, position)
    except AmbiguousNumber:
        return "numbers such as 1,234 or 1.234 that read two ways"
    if len(column.counts) == 1 and rows > 1:
        return "the same in every row"
    if len(column.counts) > min(MAX_PROPOSED_VALUES, max(10, 0.8 * rows)):
        return too_many
    return column


def _is_id(header: str, cells: list[str]) -> bool:
    if _ID_HEADER.search(header):
        return True
    if len(set(cells)) < len(cells) or len(cells) < 2:
        return False
    if re.search(r"(I[Dd]|^[Ii]ndex|^column 1)$", header):
        return True
    if len(cells) <= 10 or not all(cell.isascii() and cell.isdigit() and len(cell) < 30 for cell in cells):
        return False
    numbers = sorted(map(int, cells))
    evenly_numbered = numbers[-1] - numbers[0] == (len(numbers) - 1) * (numbers[1] - numbers[0]) and (
        numbers[1] - numbers[0] == 1 or len(numbers) >= SAMPLE
    )
    return evenly_numbered or (numbers[0] >= 10**7 and len(set(map(len, cells))) == 1)


def _are_short_words(cells: list[str]) -> bool:
    return not (looks_numeric(cells[0]) or looks_like_date(cells[0]) or _is_free_text(cells))


def _is_free_text(cells: list[str]) -> bool:
    long = sum(len(cell.split()) > 6 and cell.count(";") < 2 for cell in cells)
    return long > len(cells) / 3 and len(set(cells)) > min(10, len(cells) / 2)


def _best(columns: list[Column]) -> list[Column]:
    """Words before binned numbers, and among those the columns that split the items best."""
    chosen: set[str] = set()
    groups, count = [0] * len(columns[0].values), 1
    for column in sorted(columns, key=lambda column: (column.binned, -_worth(column), column.name)):
        finer: dict[tuple[int, str], int] = {}
        split = [finer.setdefault(pair, len(finer)) for pair in zip(groups, column.values, strict=True)]
        if len(chosen) >= 3 and len(finer) > EASY_COMBINATIONS:
            break
        if len(finer) > count or len(chosen) < 3:
            chosen.add(column.name)
            groups, count = split, len(finer)
        if len(chosen) == MAX_PROPOSED:
            break
    return [column for column in columns if column.name in chosen]


def _worth(column: Column) -> float:
    """The entropy of the answer, discounted for unknowns and for more choices than a person takes in."""
    rows = len(column.values)
    entropy = -sum(count / rows * math.log(count / rows) for count in column.counts.values())
    return entropy * (1 - column.counts[UNKNOWN] / rows) ** 2 / max(1, len(column.counts) / 8)
