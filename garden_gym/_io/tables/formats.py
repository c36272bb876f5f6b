"""Telling a table's format from its content, since file names often mislead."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from ..._support import InputError, Remarks, StrPath, decode, read_bytes
from .delimited import read_delimited
from .feed import GOOGLE, read_feed
from .records import read_json
from .table import Table
from .workbook import read_workbook

_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_MARKUP_START = re.compile(r"\s*<(\?xml|!doctype|html|table|rss|feed)", re.IGNORECASE)
_DECLARED = re.compile(rb"""<\?xml[^>]{,80}encoding=["'](?!utf)([\w-]+)""", re.IGNORECASE)


def read_table(
    path: StrPath, *, expect: Sequence[str] = (), sheet: str | int | None = None, encoding: str | None = None
) -> Table:
    """Read CSV, TSV, JSON, JSON Lines, xlsx, a product feed, or lines of text (a column called "text").

    `expect` lists column names that the file may have, which helps to find its header and sheet.
    `sheet` is a sheet's name or number from 1, or the key of a list of records in JSON.
    """
    data, source, remarks = read_bytes(path), str(path), Remarks()
    if data.startswith(b"PK\x03\x04"):
        return read_workbook(data, source, expect, sheet, remarks)
    if declared := _DECLARED.match(data):
        encoding = encoding or declared[1].decode()
    text = decode(data, source, encoding, remarks)
    suffix = Path(path).suffix.lower()
    if _JSON_START.match(text) or suffix in (".json", ".jsonl", ".ndjson"):
        return read_json(text, source, sheet, remarks)
    if text.lstrip().startswith("<") and GOOGLE in text:
        return read_feed(text, source, remarks)
    if _MARKUP_START.match(text):
        raise InputError(f"{source} is a web page or XML, not a table: save the table as CSV or xlsx")
    if sheet is not None:
        remarks.warn("The file has no sheets, so --sheet was ignored.")
    return read_delimited(text, source, expect, remarks, plain=suffix in (".txt", ".text"))
