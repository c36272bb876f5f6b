"""The products of an RSS or Atom feed in Google's namespace, as a table."""

from __future__ import annotations

from xml.parsers import expat

from ..._support import InputError, Remarks
from .records import table_from_records
from .table import Table

GOOGLE = "base.google.com/ns/"


def read_feed(text: str, source: str, remarks: Remarks) -> Table:
    """A row for each item or entry, with a column `g:name` for each element directly inside it."""
    parser = expat.ParserCreate(namespace_separator=" ")
    records: list[tuple[int, dict[str, str]]] = []
    inside: list[str] = []  # the open elements, from the item down
    pieces: list[str] = []
    google: dict[str, str] = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        if not inside and tag.rpartition(" ")[2] in ("item", "entry"):
            records.append((parser.CurrentLineNumber, {}))
            google.clear()
        elif not inside:
            return
        inside.append(tag)
        if len(inside) == 2:
            pieces[:] = [
                attributes.get("href", "") if attributes.get("rel", "alternate") == "alternate" else ""
            ]

    def end(tag: str) -> None:
        # Of repeated elements the first counts, and Google's before those of RSS or Atom.
        if len(inside) == 2 and (cell := "".join(pieces).strip()):
            (google if GOOGLE in tag else records[-1][1]).setdefault(f"g:{tag.rpartition(' ')[2]}", cell)
        elif len(inside) == 1:
            records[-1][1].update(google)
        del inside[-1:]

    def refuse(*_: object) -> None:
        raise InputError(f"{source} has a DOCTYPE, whose entities could grow without bound: delete it")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = pieces.append, refuse
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise InputError(f"{source} is not valid XML ({error}): export it again") from error
    remarks.note("The format is XML.")
    return table_from_records(records, source, "line", remarks)
