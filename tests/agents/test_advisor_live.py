"""The advisor beyond the rules: stock, bounds, several values, refusals, and a conversation's state."""

import itertools
import json
import math
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from command_line import refusal, run_json, run_text
from shop_export import ATTRIBUTES, write_export
from shops import ROOT

from garden_gym import Catalog, InputError, Item, Population, load_catalog, read_log
from garden_gym.agents import Advisor, Conversation

ROWS = [
    ("A", "T-shirt", "red", 20, 9),
    ("B", "T-shirt", "blue", 45, 8),
    ("C", "T-shirt", "blue", 48, 3),
    ("D", "T-shirt", "green", 60, 5),
    ("E", "Boot", "red", 99.99, 7),
    ("F", "Boot", "red", 100, 6),
    ("G", "Boot", "café", 1500, 2),
    ("H", "Dress", "green", 75, 4),
]


def shop(rows=ROWS, sold_out=""):
    items = [
        Item(
            f"{kind} {sku}",
            (kind, color, "under 50" if price < 50 else "50 or more"),
            sold,
            sku=sku,
            link=f"https://example.com/{sku}",
            in_stock=sku not in sold_out,
            amounts={"price": price},
        )
        for sku, kind, color, price, sold in rows
    ]
    return Catalog(["type", "color", "price"], items)


SHOP = shop()
ADVISOR = Advisor(SHOP, rules="v1")


def skus(items):
    return "".join(item.sku for item in items)


def fitting(advisor=ADVISOR, **said):
    """The SKUs that meet every wish, each tried as the only one in stock."""
    everything = dict.fromkeys(item.sku for item in advisor.catalog.items)
    return "".join(sku for sku in everything if not advisor.advise(said, stock=[sku], warned=True).relax)


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ({"price": "under 100"}, "ABCDEH"),
        ({"price": "Up to $100."}, "ABCDEFH"),
        ({"price": "<=45"}, "AB"),
        ({"price": "60 max"}, "ABCD"),
        ({"price": "at least 100"}, "FG"),
        ({"price": "over 1,000"}, "G"),
        ({"price": "75+"}, "EFGH"),
        ({"price": "48 to 75"}, "CDH"),
        ({"price": "between 75 and 48"}, "CDH"),
        ({"price": "45-60 EUR"}, "BCD"),
        ({"price": "under 25 or over 500"}, "AG"),
        ({"color": "Red or GREEN"}, "ADEFH"),
        ({"color": "blue, green"}, "BCDH"),
        ({"color": {"blue", "cafe"}}, "BCG"),
        ({"type": "tshirts", "color": ["red", "green"]}, "AD"),
        ({"type": "dresses", "color": "no preference", "price": "don't know"}, "H"),
    ],
)
def test_wishes_as_people_type_them(said, expected):
    assert fitting(**said) == expected


@pytest.mark.parametrize("word", ["purple", "red or purple", "under 5", set(), ","])
def test_a_word_that_names_nothing_is_refused(word):
    with pytest.raises(InputError, match="color"):
        ADVISOR.advise({"color": word})


def test_only_talk_within_the_rules_and_a_full_stock_are_exact():
    assert ADVISOR.advise().exact and ADVISOR.advise({"color": "any"}, refused="A").exact
    assert ADVISOR.advise({"price": "below $50"}) == ADVISOR.advise({"price": "under 50"})
    beyond = {"said": {"price": "under 46"}}, {"stock": {"A": 0}}, {"refused": ["A", "D"]}
    assert not any(ADVISOR.advise(**arguments).exact for arguments in beyond)
    assert Advisor(SHOP).advise(answers={"color": ["red", "blue"]}).exact  # Asked twice, as released.


def brute_force(catalog, population, budget, colors, answer, refused, shown):
    """The chance that one of `shown` is right, over each wanted item and what they may not mind."""
    allowed = [
        item for item in catalog.items if dict(item.amounts)["c"] < budget and item.values[1] in colors
    ]
    size, total, right = catalog.sizes[0], 0.0, 0.0
    for wanted, minds in itertools.product(allowed, itertools.product([True, False], repeat=2)):
        chance = wanted.popularity * math.prod(0.7 if one else 0.3 for one in minds)
        chance *= 1 - population.noise if wanted.values[0] == answer else population.noise / (size - 1)
        minded = [0, *itertools.compress([3, 4], minds)]
        suits = {item.sku for item in allowed if all(item.values[a] == wanted.values[a] for a in minded)}
        if not suits & set(refused):
            total, right = total + chance, right + chance * bool(suits & set(shown))
    return right / total


@pytest.mark.parametrize("seed", range(20))
def test_chances_beyond_the_rules_match_brute_force(seed):
    rng, items = random.Random(seed), []
    for n in range(40):
        price, (a, b, d, e) = rng.randrange(100), (f"v{rng.randrange(3)}" for _ in range(4))
        values = a, b, "low" if price < 50 else "high", d, e
        items.append(Item(f"i{n}", values, rng.choice([1, 2, 9]), sku=f"s{n}", amounts={"c": price}))
    catalog = Catalog(list("abcde"), items)
    population = Population.independent(noise=0.2, opens=0, indifferent=0.3, shelf=3, browse=seed % 2 * 5.0)
    refused, stock = (rng.sample([item.sku for item in items], count) for count in (3, 30))
    advice = Advisor(catalog, population).advise(
        {"b": "v0 or v1", "c": "under 70"}, answers={"a": "v1"}, refused=refused, stock=stock
    )

    def chance(shown):
        return brute_force(catalog, population, 70, ("v0", "v1"), "v1", refused, shown)

    shown = [item.sku for item in advice.items]
    assert advice.action == ("recommend" if seed % 2 else "hand_over")
    assert {*shown, *(item.sku for item in advice.next_best)} <= set(stock) - set(refused)
    assert advice.value == pytest.approx(chance(shown))
    assert advice.confidence == pytest.approx(max(chance([sku]) for sku in stock))


@pytest.mark.parametrize("rules", ["v0", "v1"])
def test_a_question_has_the_options_in_stock(rules):
    advisor = Advisor(shop(sold_out="D"), "ideal", rules=rules)
    advice = advisor.advise({"type": "T-shirt", "price": "any"}, told=True)
    assert (str(advice), advice.options) == ("ask color", ("blue", "red"))
    advice = advisor.advise({"type": "T-shirt", "price": "any"}, told=True, stock={"D": 3, "B": 0, "new": 1})
    assert advice.options == ("red", "green", "blue")


def test_an_offer_has_its_sku_and_link_and_equal_items_follow_it():
    said = {"type": "T-shirt", "color": "blue", "price": "under 50"}
    advice = ADVISOR.advise(said, told=True)
    assert advice.to_dict()["items"] == [{"name": "T-shirt B", "sku": "B", "link": "https://example.com/B"}]
    assert skus(advice.next_best) == "CAD"
    assert skus(ADVISOR.advise(said, told=True, stock={"B": 0}).items) == "C"
    assert skus(ADVISOR.advise(said, told=True, refused="B").items) == "C"
    assert skus(ADVISOR.advise(said, told=True, refused=["B", "T-shirt C"]).items) == "A"


def test_an_item_that_comes_in_several_values_appears_once():
    advisor = Advisor(shop([*ROWS, ("A", "T-shirt", "green", 20, 9)]), rules="v1")
    advice = advisor.advise({"type": "T-shirt"}, warned=True)
    assert advice.action == "hand_over" and skus(advice.items + advice.next_best) == "BADECFH"
    offers = [str(step) for step in advisor.advise({"price": "under 50"}, warned=True).alternatives]
    assert len(set(offers)) == len(offers) and advisor.advise(stock={"new": 1}).exact
    assert "A" not in skus(advisor.advise({"color": "green"}, refused="A").items)


def test_when_nothing_fits_it_says_what_to_relax():
    advice = ADVISOR.advise({"type": "Boot", "color": "red", "price": "under 50"})
    ways = [(way.attributes, way.count, skus(way.items)) for way in advice.relax]
    assert ways == [(("price",), 2, "EF"), (("type",), 1, "A")] and "relaxing price gives 2" in advice.reason
    (way,) = ADVISOR.advise({"type": "Dress", "color": "red", "price": "under 10"}, stock=["B", "H"]).relax
    assert (way.attributes, skus(way.items)) == (("color", "price"), "H")


@pytest.mark.parametrize(
    ("stock", "cause"),
    [([], "nothing to offer"), ("A", "must list"), ({7: 0}, "no SKU"), ({"A": "few"}, "must be a number")],
)
def test_bad_stock(stock, cause):
    with pytest.raises(InputError, match=cause):
        ADVISOR.advise(stock=stock)


def test_calls_in_threads_leave_no_trace():
    calls = [{"stock": {row[0]: 0}, "refused": refused} for row in ROWS for refused in (None, "E")] + [{}]
    alone = [Advisor(SHOP, rules="v1").advise(**call) for call in calls]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda call: ADVISOR.advise(**call), calls * 3)) == alone * 3


def move(action, target=None, items=""):
    shown = tuple(item for item in SHOP.items if item.sku in items)
    return replace(ADVISOR.advise(warned=True), action=action, target=target, items=shown)


def sample_conversation():
    talk = Conversation({"Type": "t-shirt"})
    for step, reply in [
        (move("ask", "color"), {"answer": "green"}),
        (move("ask", "price"), {"answer": "under 46"}),
        (move("tell"), {"said": {"color": "blue"}, "warned": True}),
        (move("recommend", items="A"), {"refused": True}),
    ]:
        talk.take(step)
        talk.hear(**reply)
    return talk


def test_the_stored_sample_goes_on_in_a_reloaded_catalog():
    text = (ROOT / "tests/data/formats/conversation-v1.json").read_text()
    assert json.loads(text) == json.loads(sample_conversation().to_json())
    advice = ADVISOR.advise(
        {"type": "T-shirt"},
        answers={"color": "green", "price": "under 46"},
        corrected={"color": "blue"},
        warned=True,
        refused="A",
    )
    assert ADVISOR.advise(Conversation.from_json(text)) == advice and skus(advice.items) == "B"
    without_a = Advisor(shop(ROWS[:0:-1]), rules="v1")
    assert skus(without_a.advise(Conversation.from_json(text)).items) == "B"
    without_blue = Advisor(shop([row for row in ROWS if row[2] != "blue"]), rules="v1")
    assert "color" in without_blue.advise(Conversation.from_json(text)).relax[0].attributes


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("}]}", "", "not valid JSON"),
        ("-conversation", "", "not a conversation"),
        ('"version": 1', '"version": 2', "upgrade"),
        ('"tell"', '"sing"', "no action"),
        ('"attribute": "color"', '"attribute": 3', "'attribute'"),
        ('["A"]', "[[]]", "SKUs"),
        ('{"color": "blue"}', "[]", "'said'"),
    ],
)
def test_damaged_state(old, new, cause):
    with pytest.raises(InputError, match=cause):
        Conversation.from_json(sample_conversation().to_json().replace(old, new))


def test_the_log_keeps_a_bound_apart_from_the_words(tmp_path):
    talk, gone = sample_conversation(), Conversation({"color": "red or blue", "type": "boots"})
    talk.take(move("hand_over", items="BD"))
    talk.hear(chose="B")
    gone.take(move("ask", "price"))
    gone.take(move("ask", "price"))
    for conversation in (talk, gone):
        ADVISOR.log(conversation, tmp_path / "log.jsonl", rating=0.5)
    first, second = read_log(tmp_path / "log.jsonl").dialogues
    assert [step.answer for step in first.steps[:2]] == ["green", None] and first.turns[1].unsure
    assert first.details["wishes"] == [{"turn": 1, "attribute": "price", "said": "under 46"}]
    assert (first.warned, first.refused, first.right, first.turns[-1].shelf) == (True, True, True, (1, 3))
    assert (second.opening, second.questions, second.lost_patience) == ({"type": "Boot"}, 1, True)


def test_an_answer_that_was_widened_is_not_logged_as_having_stood(tmp_path):
    talk = Conversation()
    talk.take(move("ask", "color"))
    talk.hear("red")
    talk.take(move("tell"))
    talk.hear(said={"color": "blue or green"})
    (dialogue,) = read_log(ADVISOR.log(talk, tmp_path / "log.jsonl")).dialogues
    assert dialogue.details["changed_mind"] == 1 and dialogue.turns[1].corrected == ()


def test_writers_share_a_log_whose_catalog_stands_once(tmp_path):
    path, talk = tmp_path / "new/log.jsonl", sample_conversation()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: ADVISOR.log(talk, path), range(40))) == {path}
    assert len(read_log(path).dialogues) == 40 and path.read_text().count('"setup"') == 1
    assert Advisor(shop(sold_out="A"), rules="v1").log(talk, path) == path
    beside = Advisor(shop(ROWS[1:]), rules="v1").log(talk, path)
    assert beside != path and len(read_log(beside).catalog) == 7 and list(path.parent.glob("tmp*")) == []
    with pytest.raises(InputError, match="not a log under the v0 rules"):
        Advisor(SHOP).log(talk, path)


@pytest.mark.parametrize("rules", ["v0", "v1"])
def test_any_conversation_gets_advice_in_stock_and_a_log_that_fit_reads(rules, tmp_path, capsys):
    rng, path = random.Random(0), tmp_path / "log.jsonl"
    sales = write_export(tmp_path / "shop.csv", 300)
    catalog = load_catalog(tmp_path / "shop.csv", attributes=ATTRIBUTES[:5], sales=sales)
    advisor, in_stock = Advisor(catalog, rules=rules), {item.sku for item in catalog.items if item.in_stock}

    def word(attribute):
        values = catalog.values[catalog.attribute_index(attribute)]
        return rng.choice([*values[:5], "any", "no idea", set(values[:2]), "under 60", "mauve"])

    def words():
        return {name: word(name) for name in rng.sample(catalog.attributes, rng.choice([0, 0, 1, 2]))}

    for _ in range(60):
        talk, refused = Conversation(words()), set()
        for _ in range(6):
            advice = advisor.advise(talk := Conversation.from_json(talk.to_json()))
            assert {item.sku for item in advice.items + advice.next_best} <= in_stock - refused
            assert bool(advice.options) == (advice.action == "ask") and math.isfinite(advice.value)
            talk.take(advice)
            if rng.random() < 0.2:
                talk.hear(chose=advice.items[0].sku) if advice.items else None
                break
            refused |= {item.sku for item in advice.items}
            answer = word(advice.target) if advice.options else None
            talk.hear(answer, said=words(), refused=bool(advice.items), warned=rng.random() < 0.1)
        advisor.log(talk, path)
    assert len(read_log(path).dialogues) == 60
    assert run_json(capsys, "fit", path)["estimates"]


def test_the_command_takes_the_same(tmp_path, capsys):
    table, stock = tmp_path / "shop.csv", tmp_path / "stock.csv"
    table.write_text("sku,type,color,price,popularity\n" + "\n".join(",".join(map(str, row)) for row in ROWS))
    stock.write_text("SKU;Quantity\nA;0\nB;4\n")
    flags = (
        "advise",
        "--rules",
        "v1",
        "--catalog",
        table,
        "--attributes",
        "type,color,price",
        "--stock",
        stock,
    )
    wishes = "--said", "color=red or blue", "--said", "price=under 100", "--refused", "B", "--refused", "C"
    assert [item["sku"] for item in run_json(capsys, *flags, *wishes)["items"]] == ["E"]
    assert "relaxing price gives 1 item" in run_text(capsys, *flags, *wishes, "--out-of-stock", "E")
    assert "unknown SKU" in refusal(capsys, *flags, "--out-of-stock", "Z")
