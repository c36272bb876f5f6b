"""Catalogs from a preset's name, a file or records."""

from __future__ import annotations

import csv
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .._catalog import Catalog, Item

CatalogSource = str | os.PathLike[str] | Catalog | Iterable[Mapping[str, object]]


def load_catalog(source: CatalogSource = "garden", *, attributes: Sequence[str] | None = None) -> Catalog:
    """Load a catalog."""
    if isinstance(source, Catalog):
        return source
    garden = source == "garden"
    path = Path(__file__).parent.parent / "data" / "garden.csv" if garden else Path(str(source))
    text = path.read_text(encoding="utf-8")
    rows = json.loads(text) if path.suffix == ".json" else list(csv.DictReader(text.splitlines()))
    names = attributes or [key for key in rows[0] if key not in ("name", "popularity")]
    items = [Item(row["name"], tuple(row[a] for a in names), float(row.get("popularity", 1))) for row in rows]
    return Catalog(names, items, name=path.stem, adjectives=garden)
