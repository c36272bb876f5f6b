"""What a person types as the customer, read as a turn. A slip is asked for again."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from garden_gym import InputError, Turn, View
from garden_gym._core import open_indices, said_id, word_on
from garden_gym._io.shops import find_value
from garden_gym._io.tables import listed

from .terminal import prompt, say

_LEAVING = ("leave", "bye", "goodbye")
_AGREEING = ("", "ok", "okay", "yes", "y", "right", "all right")
_INDIFFERENT = ("don't mind", "dont mind", "i don't mind", "i dont mind")
_HURRY = re.compile(r"(^|[,\s])hurry[.!]*$", re.IGNORECASE)


def read_answer(view: View, attribute: int) -> Turn:
    """The reply to a question."""
    catalog, said = view.catalog, word_on(view, attribute)
    choices = listed(catalog.values[attribute], 12) + ", or any" * (view.rules != "v0")
    addable = [a for a in open_indices(view) if a != attribute and said is None]

    def read(text: str) -> Turn | None:
        answer, added = _value_id(view, attribute, text), None
        if answer is None:
            first, _, wish = text.rpartition(",")
            added = _wish(view, addable, wish)
            answer = None if added is None else _value_id(view, attribute, first)
        return Turn(attribute, answer, added) if answer is not None and said in (None, answer) else None

    more = f" After a comma you can add {listed([catalog.attributes[a] for a in addable])}." * bool(addable)
    shown = choices if said is None else catalog.value_name(said)
    return _read_turn(view, attribute, shown, read, f"Type one of the values shown, or leave.{more}")


def read_corrections(view: View) -> Turn:
    """The reply to a tell under the v1 rules."""
    catalog, answered = view.catalog, list(map(view.catalog.about, view.answer_ids))

    def read(text: str) -> Turn | None:
        whole = _wish(view, answered, text)
        if whole is None and text.lower() in _AGREEING:
            return Turn(view.tell())
        parts = [whole] if whole is not None else [_wish(view, answered, part) for part in text.split(",")]
        wishes = {catalog.about(value): value for value in parts if value is not None}
        if len(wishes) < len(parts):
            return None
        return Turn(view.tell(), corrected=[v for v in wishes.values() if v not in view.answer_ids])

    names = listed([catalog.attributes[a] for a in answered])
    choices = "Enter to agree" + f", or correct {names}" * bool(answered)
    fix = ", type the right values with commas between," * bool(answered)
    return _read_turn(view, view.tell(), choices, read, f"Press Enter to agree{fix} or type leave.")


def read_refusal() -> bool:
    """Whether they turn a wrong offer down and wait for another."""
    while True:
        text = prompt("You [no to ask for something else, or Enter to give up]").lower()
        if text in ("no", "n", "", *_LEAVING):
            return text in ("no", "n")
        say("Type no, or press Enter.")


def read_pick(names: Sequence[str]) -> int | None:
    """The place on the shelf of the item that they take, if any."""
    places = {name.casefold(): place for place, name in enumerate(names) if names.count(name) == 1}
    places |= {str(place + 1): place for place in range(len(names))}
    while True:
        text = prompt("You [its number or name, or none]").casefold()
        if text in places or text in ("none", *_LEAVING):
            return places.get(text)
        say(f"Type a number from 1 to {len(names)}, or none.")


def _read_turn(view: View, action: int, choices: str, read: Callable[[str], Turn | None], hint: str) -> Turn:
    """A catalog's own words come first, so a value may be called "leave" or "hurry"."""
    is_v1 = view.rules != "v0"
    while True:
        text = prompt(f"You [{choices}]")
        if (turn := read(text)) is not None:
            return turn
        if text.lower() in _LEAVING:
            return Turn(action, left=is_v1)
        if is_v1 and (turn := read(_HURRY.sub("", text).rstrip(", "))) is not None:
            return turn._replace(warned=True)
        say(hint)


def _wish(view: View, attributes: Sequence[int], text: str) -> int | None:
    """The one value of these attributes that `value` or `attribute=value` names."""
    name, _, value = text.rpartition("=")
    named = [a for a in attributes if name.strip().casefold() in ("", view.catalog.attributes[a].casefold())]
    found = [wish for a in named if (wish := _value_id(view, a, value)) is not None]
    return found[0] if len(found) == 1 else None


def _value_id(view: View, attribute: int, text: str) -> int | None:
    catalog, name, text = view.catalog, view.catalog.attributes[attribute], text.strip()
    if not text:
        return None
    with suppress(InputError):
        return catalog.value_id(name, find_value(catalog, name, text))
    with suppress(InputError):
        indifferent = view.rules != "v0" and text.lower() in _INDIFFERENT
        return said_id(catalog, name, None if indifferent else text, view.rules)
    return None
