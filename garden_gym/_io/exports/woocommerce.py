"""WooCommerce's product CSV."""

from __future__ import annotations

import re

from ..tables import Table, fold, listed
from .variants import Findings, Variant, flags, price_today, variant_name

_SIGNS = "Regular price", "In stock?", "Attribute 1 name", "Visibility in catalog", "Parent"
_TYPE = re.compile(r"(simple|variable|variation|grouped|external)(?![\w ])", re.I)
_ATTRIBUTE = re.compile(r"attribute.?(\d+).?name", re.I)
_COMMA = re.compile(r"(?<!\\),")
_FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")


def is_woocommerce(table: Table) -> bool:
    """Whether a table has the columns of this format, and its product types."""
    return table.count(*_SIGNS) > 1 and any(map(_TYPE.search, table.named("Type")))


def read_woocommerce(table: Table) -> Findings:
    """A variation inherits from the variable product that its Parent cell names, by SKU or as `id:N`."""
    found = Findings(
        "WooCommerce product export", "category", "brand", "categ|tags|weight|length|width|height"
    )
    ids = [re.sub(r"[.,]0+$", "", cell) for cell in table.named("ID")]
    types, parents, links = map(table.named, ("Type", "Parent", "External URL"))
    skus, names = (
        [_FORMULA_GUARD.sub("", cell) for cell in table.named(header)] for header in ("SKU", "Name")
    )
    categories, brands, visibility = map(table.named, ("Categories", "Brands", "Visibility in catalog"))
    prices = ["Regular price", "Sale price", "Date sale price starts", "Date sale price ends"]
    regular, sale, starts, ends = map(table.named, prices)
    status, counts = table.named("Published"), table.named("Stock")
    published, available = flags(table, "Published", default=True), flags(table, "In stock?", default=True)
    stocked = flags(table, "Stock", default=True)
    backorders = flags(table, "Backorders allowed?", default=False)
    attributes, orphans = _attributes(table), []
    variable = [r for r, kind in enumerate(types) if "variable" in kind.lower()]
    rows = {key: r for r in variable for key in (f"id:{ids[r]}", fold(skus[r])) if key}

    for r, kind in enumerate(map(str.lower, types)):
        first = rows.get(fold(parents[r]), r) if "variation" in kind else r
        if "variable" in kind or "grouped" in kind:
            found.left_out["parents of other rows"] += 1
        elif not all(published(row) and status[row] != "2" for row in (r, first)):  # 2 awaits review.
            found.left_out["not published"] += 1
        elif fold(visibility[first]) == "hidden":
            found.left_out["hidden"] += 1
        else:
            own = attributes[r]
            options = attributes[first] | {name: value for name, value in own.items() if value}
            if first != r:
                found.open_options.update(name for name, value in own.items() if not value)
            elif "variation" in kind:
                orphans.append(table.lines[r])
            keeper = first if counts[r].lower() == "parent" else r
            counted = counts[keeper].lower() not in ("", "parent")
            chosen = [own.get(name, "").rstrip(";") for name in options if first != r]
            variant = Variant(
                row=r,
                product_row=first,
                product=skus[first] or f"id:{ids[first] or names[first]}",
                name=variant_name(names[first] or skus[first], chosen),
                sku=skus[r] or (ids[r] and f"id:{ids[r]}"),
                link=links[r] or (ids[first] and f"/?post_type=product&p={ids[first]}"),
                in_stock=stocked(keeper) or backorders(keeper) if counted else available(r),
                kind=_list(categories[first]),
                maker=_list(brands[first]),
                price=price_today(regular[r], sale[r], starts[r], ends[r], table.where(r)),
                options=options,
            )
            found.variants.append(variant)
    families = {rows.get(fold(parent)) for parent in parents}
    if childless := [table.lines[r] for r in variable if r not in families]:
        found.warnings.append(
            f"Variable products with no variation in the file are no items: {table.unit} {listed(childless)}."
        )
    if orphans:
        found.warnings.append(
            f"Variations whose parent is not in the file inherit nothing: {table.unit} {listed(orphans)}."
        )
    return found


def _attributes(table: Table) -> list[dict[str, str]]:
    """Each row's attributes by name. A variation leaves one blank to come in any of its parent's values."""
    found: list[dict[str, str]] = [{} for _ in table.rows]
    for match in filter(None, map(_ATTRIBUTE.fullmatch, sorted(table.columns))):
        values = table.named(f"Attribute {match[1]} value(s)")
        for own, name, cell in zip(found, table.named(match[0]), values, strict=True):
            if name:
                own[name.lower()] = _list(cell)
    return found


def _list(cell: str) -> str:
    r"""`a, b\, c` as `a;b, c;`. The last mark keeps `--several` from parting a lone value at its comma."""
    parts = _COMMA.split(_FORMULA_GUARD.sub("", cell)) if cell else ()
    return "".join(part.strip().replace("\\,", ",").replace(";", ",") + ";" for part in parts)
