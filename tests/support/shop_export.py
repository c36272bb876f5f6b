"""An invented clothes shop, as Shopify exports its products and its orders.

    sales = write_export("products.csv", 5_000, seed=0)
    catalog = load_catalog("products.csv", attributes=ATTRIBUTES, sales=sales)

A product's type decides its sizes and sways its material and price; a vendor has a few types and a price
level. Colours, vendors and sales have long tails.
"""

import csv
import itertools
import random
from pathlib import Path

ATTRIBUTES = ("type", "color", "size", "price", "vendor", "fabric", "target gender", "fit")

_LETTERS, _WAISTS = ["XS", "S", "M", "L", "XL", "XXL"], [f"W{n}" for n in range(28, 40, 2)]
_SHOES, _ONE = [f"EU {n}" for n in range(37, 46)], ["One size"]
_TYPES = {
    "T-shirt": (22, _LETTERS, ["cotton", "linen", "polyester"]),
    "Shirt": (45, _LETTERS, ["cotton", "linen", "flannel", "silk"]),
    "Jacket": (140, _LETTERS, ["nylon", "polyester", "wool", "leather"]),
    "Trousers": (70, _WAISTS, ["cotton", "denim", "wool"]),
    "Dress": (85, _LETTERS, ["cotton", "silk", "linen"]),
    "Sweater": (75, _LETTERS, ["wool", "cotton", "fleece"]),
    "Sneakers": (95, _SHOES, ["canvas", "leather", "nylon"]),
    "Shorts": (35, _WAISTS, ["cotton", "denim", "nylon"]),
    "Boots": (160, _SHOES, ["leather", "nylon"]),
    "Hat": (25, _ONE, ["wool", "cotton", "fleece"]),
    "Bag": (80, _ONE, ["canvas", "leather", "nylon"]),
    "Scarf": (30, _ONE, ["wool", "silk"]),
}
_COLORS = [
    "Black",
    "Navy",
    "White",
    "Grey",
    "Blue",
    "Green",
    "Red",
    "Beige",
    "Brown",
    "Olive",
    "Pink",
    "Yellow",
    "Orange",
    "Purple",
    "Teal",
    "Rust",
]
_VENDORS = [a + b for a in ("North", "Pine", "Stone", "Salt", "Fern") for b in ("way", "fold", "mere", "row")]
_LINES = [
    "Ridge",
    "Camp",
    "Moss",
    "Fjord",
    "Tarn",
    "Dune",
    "Vale",
    "Cove",
    "Heath",
    "Birch",
    "Flint",
    "Marsh",
]
_HEADER = [
    *("Handle", "Title", "Body (HTML)", "Vendor", "Type", "Published"),
    *(f"Option{n} {part}" for n in (1, 2, 3) for part in ("Name", "Value")),
    *("Variant SKU", "Variant Inventory Tracker", "Variant Inventory Qty", "Variant Inventory Policy"),
    *("Variant Price", "Image Src", "Image Position", "Fabric (product.metafields.shopify.fabric)"),
    *("Target gender (product.metafields.shopify.target-gender)", "Status"),
]


def write_export(path, variants, seed=0):
    """Write an export with this many variants, and its orders beside it. Return the path of the orders."""
    path, rng = Path(path), random.Random(seed)
    vendors = {name: (rng.sample(list(_TYPES), 5), rng.lognormvariate(0, 0.35)) for name in _VENDORS}
    appeal = {}
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, _HEADER)
        writer.writeheader()
        for number in itertools.count(1):
            if len(appeal) == variants:
                break
            rows, liking = (
                _product(rng, number, vendors)[: variants - len(appeal)],
                rng.lognormvariate(0, 1.3),
            )
            appeal |= {row["Variant SKU"]: liking * rng.lognormvariate(0, 0.6) for row in rows}
            handle = rows[0]["Handle"]
            writer.writerows(rows)
            for n in range(2, rng.randint(2, 5)):
                image = f"https://example.com/{handle}-{n}.jpg"
                writer.writerow({"Handle": handle, "Image Src": image, "Image Position": n})
    orders = path.with_name(f"{path.stem}-orders.csv")
    with orders.open("w", encoding="utf-8", newline="") as file:
        sold = rng.choices(list(appeal), list(appeal.values()), k=3 * variants)
        lines = ([f"#{1001 + n}", "paid", rng.choice([1, 1, 1, 1, 2]), sku] for n, sku in enumerate(sold))
        csv.writer(file).writerows(
            [["Name", "Financial Status", "Lineitem quantity", "Lineitem sku"], *lines]
        )
    return orders


def _favouring_the_first(rng, choices):
    return rng.choices(choices, [1 / rank for rank in range(1, len(choices) + 1)])[0]


def _product(rng, number, vendors):
    vendor = _favouring_the_first(rng, _VENDORS)
    kinds, level = vendors[vendor]
    kind = _favouring_the_first(rng, kinds)
    usual, sizes, fabrics = _TYPES[kind]
    title = f"{rng.choice(_LINES)} {kind} {number}"
    handle, price = title.lower().replace(" ", "-"), round(usual * level * rng.lognormvariate(0, 0.25)) - 0.01
    options = {
        "Color": sorted({_favouring_the_first(rng, _COLORS) for _ in range(rng.randint(1, 4))}),
        "Size": sizes[rng.randint(0, len(sizes) // 4) :][: rng.randint(3, 6)],
        "Fit": rng.choice([["Regular"], ["Regular"], ["Slim"], ["Relaxed"], ["Regular", "Slim"]]),
    }
    names = rng.choice([["Color", "Size", "Fit"], ["Size", "Color", "Fit"]])
    rows = [
        {f"Option{n} Value": value for n, value in enumerate(values, 1)}
        | {
            "Handle": handle,
            "Variant SKU": f"P{number:05}-{v:02}",
            "Variant Inventory Tracker": "shopify",
            "Variant Inventory Qty": 0 if rng.random() < 0.15 else rng.randint(1, 60),
            "Variant Inventory Policy": "deny",
            "Variant Price": f"{price:.2f}",
        }
        for v, values in enumerate(itertools.product(*map(options.get, names)), 1)
    ]
    gender = "female" if kind == "Dress" else rng.choice(["female", "male", "unisex"])
    rows[0] |= {f"Option{n} Name": name for n, name in enumerate(names, 1)}
    rows[0] |= dict(
        zip(_HEADER[1:6], [title, f"<p>A {kind} by {vendor}.</p>", vendor, kind, "true"], strict=True)
    )
    tail = [f"https://example.com/{handle}.jpg", 1, _favouring_the_first(rng, fabrics), gender, "active"]
    rows[0] |= dict(zip(_HEADER[-5:], tail, strict=True))
    return rows
