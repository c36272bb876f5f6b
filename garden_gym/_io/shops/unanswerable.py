"""Columns that no customer could answer, known by their cells, or by their header and cells together."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..tables import Table, is_missing, looks_like_date, looks_numeric, yes_or_no

SAMPLE = 2_000
_DEGREES = r"-?(1[0-7]\d|\d\d?)[.,]"
_PATTERNS = {
    "links": r"(https?:)?//.*|www\..*|/[\w-]+/\S+|\S+\.(jpe?g|png|gif|webp|svg|pdf|html?)"
    r"|[^\s@]+@[^\s@]+\.[a-z]+",
    "coordinates": rf"(point ?)?[(\[]?{_DEGREES}\d{{3,}}[,; ]+{_DEGREES}\d{{3,}}[)\]]?|\d+° ?\d+['′].*[nsew]",
    "timestamps": r"1\d{9}(\d{3}|\.\d+)?|[a-z]{3},? .*\d\d:\d\d:\d\d.*|(19|20)\d{6}T\d{4,6}Z?",
    "ids": r"[\da-f]{8}(-?[\da-f]{4}){4}[\da-f]{8,}|\d[.,]\d+E\+1[1-3]|\+\d[\d ()-]{8,}",
}
_CONTENT = {why: re.compile(pattern, re.I) for why, pattern in _PATTERNS.items()}
_PRECISE = re.compile(rf"{_DEGREES}(?!\d\d00)\d{{5,8}}")
_STOCK_WORD = re.compile(r"(in|out[ _]?of|low|no)[ _-]?stock|sold[ _]?out", re.I)
_TIME_HEADER = re.compile(r"timestamp|\b(created|updated|modified)( (at|on|date|time|utc|gmt|ms))*$")
_PLACE_HEADER = re.compile(r"\b(latitude|longitude|easting|northing|(lat|lon|lng)( deg\w*)?$)")
_STOCK = {"stock", "instock", "inventory", "availability", "available", "on hand"}
_COUNT = {"qty", "quantity"}
_FILLERS = {"variant", "total", "units", "items", "is", "in", "on", "level", "count", "status", "current"}


def sample_of(table: Table, position: int) -> list[str]:
    """The cells that hold something, from rows spread over the table."""
    step = max(1, len(table.rows) // SAMPLE)
    return [row[position] for row in table.rows[::step][:SAMPLE] if not is_missing(row[position])]


def unanswerable(table: Table, position: int) -> str | None:
    """What a column holds, if that is nothing to ask a customer."""
    cells, words = sample_of(table, position), _words(table.columns[position])
    if is_stock(table, position):
        return "stock"
    if _most([_is_barcode(cell.lstrip("'")) for cell in cells]):
        return "ids"
    for why, pattern in _CONTENT.items():
        if _most([len(cell) < 2_000 and pattern.fullmatch(cell) for cell in cells]):
            return why
    if _most(list(map(looks_like_date, cells))):
        return "dates"
    if not _most(list(map(looks_numeric, cells))):
        return None
    if _TIME_HEADER.search(" ".join(words)) and max(map(len, cells)) > 4:  # A year is fair.
        return "timestamps"
    beside = [c for c in (position - 1, position + 1) if 0 <= c < len(table.columns)]
    named = _PLACE_HEADER.search(" ".join(words))
    paired = "long" in words and any("lat" in _words(table.columns[c]) for c in beside)
    precise = _are_degrees(cells) and any(_are_degrees(sample_of(table, c)) for c in beside)
    return "coordinates" if named or paired or precise else None


def is_stock(table: Table, position: int) -> bool:
    """Whether a column tells the stock, which "chicken" under Stock and 6, 12, 24 under Quantity do not."""
    words, cells = set(_words(table.columns[position])) - _FILLERS, sample_of(table, position)
    if not words or not words <= _STOCK | _COUNT:
        likely = any(map(_STOCK_WORD.fullmatch, cells))
    else:
        likely = bool(words & _STOCK) or "0" in cells or len(set(cells)) > 10
    return likely and _most([yes_or_no(cell) is not None for cell in cells])


def _words(header: str) -> list[str]:
    return re.findall(r"on hand|[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", header).lower())


def _most(verdicts: Sequence[object]) -> bool:
    return sum(map(bool, verdicts)) > len(verdicts) / 2


def _are_degrees(cells: list[str]) -> bool:
    return _most(list(map(_PRECISE.fullmatch, cells)))


def _is_barcode(cell: str) -> bool:
    """Whether a number has the check digit and the length of an EAN or UPC, perhaps less a leading zero."""
    if not (11 <= len(cell) <= 14 and cell.isascii() and cell.isdigit()):
        return False
    return sum(int(digit) * (1 + 2 * (place % 2)) for place, digit in enumerate(reversed(cell))) % 10 == 0
