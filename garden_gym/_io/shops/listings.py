"""What a table says of each item besides its values: the SKU, the link and the stock."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..._core import Amounts
from ..._support import Remarks
from ..tables import Table, is_missing, name_key, readings, tidy

SKU_HEADERS = (
    *("sku", "variant sku", "product sku", "item sku", "article number", "item number", "product code"),
    *("variant id", "product id", "item id", "id"),
)
LINK = re.compile(r"(https?:)?//|www\.", re.I)
_LINK_HEADERS = ("link", "url", "product link", "product url", "permalink", "website")
_STOCK_HEADERS = (
    *("in stock", "in stock?", "stock status", "availability", "available", "stock", "stock quantity"),
    *("stock qty", "stock level", "units in stock", "inventory", "inventory quantity", "on hand"),
)
_ON_SALE = {
    **dict.fromkeys(("yes", "y", "true", "instock", "available", "lowstock", "limitedavailability"), True),
    **dict.fromkeys(("preorder", "backorder", "onbackorder"), True),
    **dict.fromkeys(("no", "n", "false", "outofstock", "soldout", "unavailable", "discontinued"), False),
}


class Listing(NamedTuple):
    """The keyword fields of an `Item`."""

    sku: str | None = None
    link: str | None = None
    in_stock: bool = True
    amounts: Amounts = ()


def can_be_ordered(cell: str) -> bool | None:
    """What a count, a yes or no, or a word such as "sold out" says of the stock. None for anything else."""
    if numbers := readings(cell):
        return min(numbers.values()) > 0
    return _ON_SALE.get(name_key(cell))


def find_stock(table: Table) -> int | None:
    """The column that is headed like stock and reads like it, which "chicken" under "stock" does not."""
    for header in _STOCK_HEADERS:
        if (position := table.find(header)) is not None:
            cells = [cell for cell in set(table.cells(position)) if not is_missing(cell)]
            if sum(can_be_ordered(cell) is not None for cell in cells) > len(cells) / 2:
                return position
    return None


def read_listings(table: Table, remarks: Remarks) -> list[Listing]:
    """Each row's listing, from the obvious columns. A row that says nothing of its stock is in stock."""
    sku, link, stock = table.find(*SKU_HEADERS), table.find(*_LINK_HEADERS), find_stock(table)
    found = {"SKUs": sku, "links": link, "stock": stock}
    if sources := [f"{what} from {table.columns[c]!r}" for what, c in found.items() if c is not None]:
        remarks.note(f"Items take their {', '.join(sources)}.")
    skus, links, stocks = ([""] * len(table.rows) if c is None else table.cells(c) for c in found.values())
    in_stock = {cell: can_be_ordered(cell) is not False for cell in set(stocks)}
    return list(map(Listing, _texts(skus), _texts(links), map(in_stock.__getitem__, stocks)))


def _texts(cells: Sequence[str]) -> list[str | None]:
    return [None if is_missing(cell) else tidy(cell) for cell in cells]
