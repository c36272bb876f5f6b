"""The plain English of each utterance."""

from __future__ import annotations

import re

from .._support import check_count
from .actions import Kind
from .catalog import Catalog, ValueIds

GOODBYE_IMPATIENT = "That is too many questions. Goodbye."
GOODBYE_OUT_OF_TURNS = "This is taking too long. Goodbye."
NOT_UNDERSTOOD = "Sorry, I didn't follow that."
PLAN = "I plan to narrow things down, then recommend one item."
PLAN_HEARD = "All right."

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line of text in which nothing can steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def name_action(catalog: Catalog, action: int | None) -> tuple[Kind, str | None]:
    """An action's kind, and the attribute or item that it names."""
    kind, item = catalog.actions.kind(action), catalog.actions.item(action)
    if action is not None and kind == "ask":
        return kind, catalog.attributes[action]
    return kind, None if item is None else catalog.items[item].name


def action_name(catalog: Catalog, action: int | None) -> str:
    """An action in words."""
    checked = None if action is None else check_count("an action", action, 0, catalog.n_actions - 1)
    kind, target = name_action(catalog, checked)
    return kind if target is None else f"{kind} {target}"


def opening_words(catalog: Catalog, ids: ValueIds) -> str:
    """The customer's first words."""
    if catalog.adjectives and ids and catalog.attribute_of[ids[0]] == 0:
        words = " ".join(catalog.value_names[value] for value in reversed(ids))
        return f"I want {'an' if words[:1].lower() in 'aeiou' else 'a'} {words}."
    wishes = " and ".join(f"whose {_attribute(catalog, v)} is {catalog.value_names[v]}" for v in ids)
    return f"I want something {wishes}." if wishes else "I want something."


def question_words(catalog: Catalog, attribute: int, *, courteous: bool = False) -> str:
    """The agent's question, with one courtesy word if it is courteous."""
    return f"What {catalog.attributes[attribute]} would you like{', please' if courteous else ''}?"


def reply_words(catalog: Catalog, answer: int, volunteered: int | None, *, repeated: bool) -> str:
    """The customer's answer, and what they add."""
    text = f"{'As I said, the' if repeated else 'The'} {_wish(catalog, answer)}."
    return text if volunteered is None else f"{text} By the way, the {_wish(catalog, volunteered)}."


def unsure_reply(catalog: Catalog, volunteered: int | None) -> str:
    """The words of a customer who has no answer, and what they add."""
    if volunteered is None:
        return "I don't know."
    return f"I don't know. By the way, the {_wish(catalog, volunteered)}."


def offer_words(catalog: Catalog, item: int, *, courteous: bool = False) -> str:
    """The agent's offer, with two courtesy words if it is courteous."""
    offer = f"recommend {item_phrase(catalog, item)}."
    return f"Thanks! I gladly {offer}" if courteous else f"I {offer}"


def item_phrase(catalog: Catalog, item: int) -> str:
    """An item inside a sentence."""
    return f"{'the ' if catalog.adjectives else ''}{catalog.items[item].name}"


def _attribute(catalog: Catalog, value: int) -> str:
    return catalog.attributes[catalog.attribute_of[value]]


def _wish(catalog: Catalog, value: int) -> str:
    return f"{_attribute(catalog, value)} should be {catalog.value_names[value]}"
