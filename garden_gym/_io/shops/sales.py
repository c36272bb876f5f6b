"""Popularity from a second table: the lines of orders, or a report of sales."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from ..._support import InputError, Remarks
from ..tables import Table, counted, fold, listed, looks_numeric, number_text
from .listings import SKU_HEADERS

_SKUS = "lineitem sku", "product variant sku", *SKU_HEADERS
_NAMES = "lineitem name", "product name", "item name", "product title", "name"
_QUANTITIES = (
    *("lineitem quantity", "net items sold", "net quantity", "items sold", "quantity (- refund)", "quantity"),
    *("qty", "quantity sold", "units sold", "units", "sold", "popularity", "orders"),
)
_STATES = "financial status", "order status", "status"
SALES_HEADERS = (*_SKUS, *_QUANTITIES)
_UNDONE = re.compile(r"(wc-)?(refunded|returned|voided|cancell?ed|failed|expired)", re.I)
_WHOLE_NUMBER = re.compile(r"0*(\d+)(?:[.,]0+)?")


def read_sales(sales: Table, keys: Sequence[Sequence[str | None]], remarks: Remarks) -> list[float]:
    """Each row's units sold. `keys` are the rows' SKUs, then other ids by which a sale may name them.

    Rows with the same key share its sales. A row with none counts as half a sale, to stay possible.
    """
    for warning in sales.warnings:
        remarks.warn(f"In the sales: {warning}")
    exact: dict[str, list[int]] = {}
    for column in reversed(keys):
        rows: dict[str, list[int]] = {}
        for r, key in enumerate(column):
            rows.setdefault(key or "", []).append(r)
        exact |= rows
    exact.pop("", None)
    alike: dict[str, list[list[int]]] = {}
    for key, own in exact.items():
        if own not in (groups := alike.setdefault(_loose(key), [])):
            groups.append(own)

    weights, mended, unknown = [0.0] * len(keys[0]), [], []
    for key, units in _units(sales, remarks).items():
        matches = [exact[key]] if key in exact else alike.get(_loose(key), [])
        if len(matches) != 1:
            unknown.append(repr(key))
            continue
        mended += [repr(key)] * (key not in exact)
        for r in matches[0]:
            weights[r] += units / len(matches[0])
    sold = [weight for weight in weights if weight > 0]
    if not sold:
        ours = listed([repr(key) for key in exact][-3:])
        raise InputError(
            f"{sales.source} has no sale of an item: it names {listed(unknown, 3) or 'none'}, not {ours}"
        )
    least = min(1.0, *sold) / 2
    remarks.note(
        f"Popularity comes from {sales.source}: {number_text(round(sum(sold), 2))} sold of "
        f"{counted(len(sold), 'item')}. The {len(weights) - len(sold):,} unsold count as {least:.2g} each."
    )
    if mended:
        remarks.note(f"SKUs matched but for letter case or leading zeros: {listed(mended, 3)}.")
    if unknown:
        rounded = any(re.search(r"\dE\+\d", key) for key in unknown)
        remarks.warn(
            f"Sales that fit no one item were left out: {listed(unknown)}."
            + " A spreadsheet rounded long SKUs: export them again." * rounded
        )
    return [weight if weight > 0 else least for weight in weights]


def _loose(sku: str) -> str:
    """What is left of a SKU after a spreadsheet."""
    text = fold(sku).removeprefix("'")
    return match[1] if len(text) < 40 and (match := _WHOLE_NUMBER.fullmatch(text)) else text


def _units(sales: Table, remarks: Remarks) -> dict[str, float]:
    """The units of each SKU, or of each name where a line has no SKU, less returns."""
    key = sales.find(*_SKUS, *_NAMES)
    if key is None:
        raise InputError(
            f"{sales.source} has no column headed SKU, only {listed(sales.columns)}: "
            "export the lines of orders, or the sales by product or variant"
        )
    quantity = sales.find(*_QUANTITIES)
    if quantity is None and len(sales.columns) == 2 and looks_numeric(sales.rows[0][1 - key]):
        quantity = 1 - key
    if quantity is None:
        remarks.warn("The sales have no column headed Quantity, so each row counts as one.")
    remarks.note(
        f"Sales are read from {listed([sales.columns[c] for c in (key, quantity) if c is not None])}."
    )
    # Shopify gives the state of an order on its first line only.
    orders = sales.named("name" if sales.count("lineitem quantity") else "")
    states, days = sales.named(*_STATES), sales.named("cancelled at", "canceled at")
    undone = [bool(_UNDONE.fullmatch(state) or day) for state, day in zip(states, days, strict=True)]
    undone_orders = {order for order, gone in zip(orders, undone, strict=True) if order and gone}

    units: dict[str, float] = {}
    lines: Counter[str] = Counter()
    for r, (sku, name) in enumerate(zip(sales.named(*_SKUS), sales.named(*_NAMES), strict=True)):
        try:
            count = 1.0 if quantity is None else sales.number(sales.rows[r][quantity].lstrip("'"))
        except InputError as error:
            raise InputError(f"{sales.where(r)}: the quantity {error}") from error
        if count is None or not (sku or name):
            lines["without a SKU or quantity, left out"] += 1
        elif count > 0 and (undone[r] or orders[r] in undone_orders):
            lines["refunded or cancelled, left out"] += 1
        else:
            lines["of returns, subtracted"] += count < 0
            units[sku or name] = units.get(sku or name, 0.0) + count
    for what, number in (+lines).items():
        remarks.note(f"The sales have {counted(number, 'row')} {what}.")
    return units
