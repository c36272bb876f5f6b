"""An item's SKU, link, stock and exact amounts."""

import json
import pickle
from dataclasses import replace

import gymnasium as gym
import pytest

from garden_gym import Catalog, InputError, Item, load_catalog, read_log, write_log

RECORDS = [
    {
        "SKU": f"00{n}",
        "name": f"lamp {n}",
        "color": ["red", "blue"][n % 2],
        "price": f"${n}.50" if n else "",
        "URL": f"https://example.com/{n}",
        "Stock": ["3", "0", "", "sold out"][n % 4] if n != 3 else "yes",
        "popularity": 20 - n,
    }
    for n in range(12)
]


def listings(catalog):
    return [(item.sku, item.link, item.in_stock, item.amounts) for item in catalog.items]


@pytest.fixture
def lamps():
    return load_catalog(RECORDS, attributes="color,price")


def test_the_obvious_columns_are_kept(lamps):
    assert listings(lamps)[:2] == [
        ("000", "https://example.com/0", True, ()),
        ("001", "https://example.com/1", False, (("price", 1.5),)),
    ]
    assert [n for n, item in enumerate(lamps.items) if not item.in_stock] == [1, 5, 7, 9, 11]


def test_a_listing_is_no_part_of_equality_or_the_fingerprint(lamps):
    bare = Catalog(lamps.attributes, [Item(i.name, i.values, i.popularity) for i in lamps.items])
    assert (bare.fingerprint, bare.items, hash(bare.items)) == (
        lamps.fingerprint,
        lamps.items,
        hash(lamps.items),
    )
    assert repr(bare.items[0]) == "Item(name='lamp 0', values=('red', 'unknown'), popularity=20.0)"
    assert bare.to_dict() == {key: value for key, value in lamps.to_dict().items() if key != "listings"}


def test_listings_survive_storing(lamps, tmp_path):
    env = gym.make("GardenShop-v1", catalog=lamps)
    env.reset(seed=0)
    env.step(lamps.actions.hand_over)
    write_log(tmp_path / "log.jsonl", [env.unwrapped.dialogue()])
    for copy in (
        Catalog.from_dict(json.loads(json.dumps(lamps.to_dict()))),
        pickle.loads(pickle.dumps(lamps)),
        read_log(tmp_path / "log.jsonl").catalog,
        gym.make(env.spec).unwrapped.catalog,
        load_catalog(lamps, attributes="price,color"),
    ):
        assert listings(copy) == listings(lamps)


def offers_log(path, catalog, names):
    env, dialogues = gym.make("GardenShop-v1", catalog=catalog), []
    for name in names:
        env.reset(seed=0, options={"goal": name})
        env.step(catalog.actions.recommendations[catalog.item_index(name)])
        dialogues.append(replace(env.unwrapped.dialogue(), opening_ids=()))
    write_log(path, dialogues)
    return path


def test_a_log_takes_the_stock_of_the_catalog_that_is_given(lamps, tmp_path):
    today = load_catalog([row | {"Stock": 0} for row in RECORDS], attributes="color,price")
    log = read_log(offers_log(tmp_path / "log", lamps, ["lamp 2"]), catalog=today)
    assert listings(log.catalog) == listings(log.dialogues[0].catalog) == listings(today) and not log.notes


def test_logs_of_several_days_are_read_with_the_newest_catalog(tmp_path):
    def shop(**prices):
        return Catalog(["kind", "price"], [Item(name, (name, price)) for name, price in prices.items()])

    monday, tuesday = shop(cap="5", tee="9", bag="7"), shop(hat="6", cap="5", tee="9", bag="4")
    days = offers_log(tmp_path / "1", monday, ["tee", "bag"]), offers_log(tmp_path / "2", tuesday, ["hat"])
    (path := tmp_path / "all").write_text("".join(day.read_text() for day in days))
    log = read_log(path, catalog=tuesday, skip_bad=True)
    assert [(one.steps[0].target, one.right) for one in log.dialogues] == [("tee", True), ("hat", True)]
    assert log.catalog is tuesday and log.notes[0].startswith("Read 1 dialogue of another catalog")
    assert log.problems[0].startswith("line 2: it was recorded with another catalog; unknown price '7'")
    with pytest.raises(InputError, match=r"line 3: .*name the newest with --catalog"):
        read_log(path)
    with pytest.raises(InputError, match="with the attributes kind, price"):
        read_log(path, catalog="garden")


def test_a_range_whose_edges_moved_keeps_its_dialogues(tmp_path):
    old = ["under $10", "$10 to under $20", "$20 or more"]
    new = ["under $8", "$8 to under $25", "$25 or more"]
    monday, tuesday = (Catalog(["price"], map(Item, "abc", zip(ranges))) for ranges in (old, new))
    path = offers_log(tmp_path / "log", monday, "abc")
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for line, label in zip(lines, old, strict=True):
        line["opening"] = {"price": label}
        line["turns"].insert(0, {"action": "ask", "attribute": "price", "answer": label})
    path.write_text("\n".join(map(json.dumps, lines)))
    dialogues = read_log(path, catalog=tuesday).dialogues
    assert [(d.opening["price"], d.steps[0].answer, d.wanted["price"]) for d in dialogues] == list(
        zip(new, new, new, strict=True)
    )


def test_a_merged_item_is_listed_as_its_most_popular_row_in_stock(lamps):
    for source in (RECORDS, lamps):
        red, blue = load_catalog(source, attributes="color", merge=True).items
        assert (red.name, red.sku, blue.name, blue.sku) == ("lamp 0", "000", "lamp 1", "003")
        assert (blue.in_stock, blue.amounts) == (True, ())


def test_amounts_may_be_given_as_a_mapping():
    assert Catalog(["p"], [Item("a", ("low",), amounts={"p": 3})]).items[0].amounts == (("p", 3.0),)
    with pytest.raises(InputError, match="amounts of item 1"):
        Catalog(["p"], [Item("a", ("low",), amounts=(3,))])
