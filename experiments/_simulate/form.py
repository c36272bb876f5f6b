"""The reply of a model that writes: a small JSON form, read strictly."""

from __future__ import annotations

import json

from garden_gym import Catalog
from garden_gym._core import said_id

from .moves import TALKING, Move, Prompt

_FORM = """Reply with only a JSON object, such as {"act": "answer", "wishes": {"ATTRIBUTE": "VALUE"}}.
"wishes" holds what you say in this reply about what you want: as much or as little as you like.
Each message lists the acts that you can choose from:
open: your first words
answer: you answer the question, in "wishes"
unsure: you don't know the answer
leave: you walk out"""
_FORM_V1 = """
agree: you let the agent's summary stand
correct: you put it right, in "wishes"
take: you buy an item; add its number, as in "item": 1
refuse: you turn the offer down and wait for another
decline: you take nothing, and go
The value "{}" means that you don't mind. Add "hurry": true to say that you have to go soon."""


def form_rules(catalog: Catalog, rules: str) -> str:
    """How to fill in the form."""
    return _FORM + _FORM_V1.format(_not_minding(catalog)) * (rules != "v0")


def read_move(prompt: Prompt, text: str) -> Move | None:
    """The move in a form. None if any part is unknown, or the parts contradict each other."""
    catalog, rules = prompt.dialogue.catalog, prompt.dialogue.rules
    try:
        form = json.loads(text, object_pairs_hook=_once_each)
        act, said, hurry, number = (form.pop(key, None) for key in ("act", "wishes", "hurry", "item"))
        loose = rules != "v0" and _not_minding(catalog)
        wishes = [
            said_id(catalog, name, None if str(value).strip().casefold() == loose else str(value), rules)
            for name, value in (said or {}).items()
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    about = set(map(catalog.about, wishes))
    # A null could mean "any" or "I don't know".
    if form or act not in prompt.acts or None in (said or {}).values() or len(about) < len(wishes):
        return None
    items = {str(place): item for place, item in enumerate(prompt.items, 1)}
    item = items.get("1" if number is None and len(items) == 1 else str(number)) if act == "take" else None
    move, asked = Move(act, tuple(wishes), hurry is True, item), prompt.turn and prompt.turn.action
    fits = {
        "answer": asked in about,
        "unsure": asked not in about,
        "agree": not prompt.news(move),
        "correct": bool(prompt.news(move)),
        "take": item is not None,
        "decline": number is None,
    }
    if not fits.get(act, True) or not isinstance(hurry, bool | None):
        return None
    return move._replace(hurry=move.hurry and act in TALKING and rules != "v0")


def _not_minding(catalog: Catalog) -> str:
    """The word "any", unless that is a value's name."""
    word, names = "any", {name.strip().casefold() for name in catalog.value_names}
    while word in names:
        word += " at all"
    return word


def _once_each(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError
    return dict(pairs)
