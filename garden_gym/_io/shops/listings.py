"""What a table says of each item besides its values: the SKU, the link and the stock."""

from __future__ import annotations

from typing import NamedTuple

from ..._core import Amounts
from ..._support import Remarks
from ..tables import Table, tidy, yes_or_no
from .unanswerable import is_stock

SKU_HEADERS = (
    *("sku", "variant sku", "product sku", "item sku", "article number", "item number", "product code"),
    *("variant id", "product id", "item id", "id"),
)
_LINK_HEADERS = ("link", "url", "product link", "product url", "permalink", "website")


class Listing(NamedTuple):
    """The keyword fields of an `Item`."""

    sku: str | None = None
    link: str | None = None
    in_stock: bool = True
    amounts: Amounts = ()


def read_listings(table: Table, remarks: Remarks) -> list[Listing]:
    """Each row's listing, from the obvious columns. A row that says nothing of its stock is in stock."""
    stock = next((c for c in range(len(table.columns)) if is_stock(table, c)), None)
    found = {"SKUs": table.find(*SKU_HEADERS), "links": table.find(*_LINK_HEADERS), "stock": stock}
    if sources := [f"{what} from {table.columns[c]!r}" for what, c in found.items() if c is not None]:
        remarks.note(f"Items take their {', '.join(sources)}.")
    skus, links, stocks = (table.named(*([] if c is None else [table.columns[c]])) for c in found.values())
    in_stock = {cell: yes_or_no(cell) is not False for cell in set(stocks)}
    return [
        Listing(tidy(sku) or None, tidy(link) or None, in_stock[stock])
        for sku, link, stock in zip(skus, links, stocks, strict=True)
    ]
