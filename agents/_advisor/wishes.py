"""What a customer's words mean."""

from __future__ import annotations

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from garden_gym import InputError, Solver, Turn, View
from garden_gym._io.shops import find_value, is_indifferent, is_no_answer, number_in
from garden_gym._io.tables import fold
from garden_gym._support import Bools, check_count

from .conversation import Talk
from .inventory import Inventory

_OR = re.compile(r",? or |[,/|]")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_BOUNDS = [
    re.compile(pattern)
    for pattern in (
        r"(under|below|(less|cheaper|smaller) than|<) ?(?P<under>[^=]+)",
        r"(up to|at most|no more than|max(imum|\.)?|<=|≤) ?(?P<most>.+)",
        r"(?P<most>.+) or (less|under|below)",
        r"(over|above|(more|larger|bigger) than|>) ?(?P<over>[^=]+)",
        r"(at least|no less than|from|min(imum|\.)?|>=|≥) ?(?P<least>.+)",
        r"(?P<least>.+?)( (or|and) (more|over|above|up)| ?\+)",
        r"(?P<least>.+) to under (?P<under>.+)",
        r"(from |between )?(?P<least>.+?)( to | and | ?[-–] ?)(?P<most>.+)",
    )
]


class Wish(NamedTuple):
    """One `value`. Or else any value will do, but only among the items `within`, if that is given."""

    value: str | None = None
    within: Bools | None = None


def view_of(
    talk: Talk, refused: list[int], inventory: Inventory, solver: Solver, *, strict: bool
) -> tuple[View, dict[int, Bools]]:
    """Several values and bounds count as "any" in the view. The items that meet each come beside it."""
    catalog, rules = solver.catalog, solver.population.rules
    heard, stated, bounds = dict[str, Any](), dict[str, Any](), dict[int, Bools]()
    unanswered, loose = list[int](), set[int]()

    def value(name: str, word: object) -> str | None:
        wish, attribute = (
            read_wish(inventory, name, word, strict=strict),
            catalog.attribute_index(name),
        )
        if wish.value is None:
            loose.add(attribute)
        if wish.within is not None or (wish.value is None and rules == "v0"):
            within = np.ones(len(catalog), np.bool_) if wish.within is None else wish.within
            bounds[attribute] = within & bounds.get(attribute, True)
        return wish.value

    replaced = set(map(catalog.attribute_index, talk.corrected))
    # A view keeps no trace of a corrected answer or of a second tell, but each used up patience.
    spent = len(replaced) + (0 if rules == "v0" else max(0, check_count("told", int(talk.told or 0)) - 1))
    for name, replies in talk.answers.items():
        listed = replies if isinstance(replies, list | tuple) else [replies]
        if catalog.attribute_index(name) in replaced:
            spent += max(0, len(listed) - 1)
            continue
        for reply in listed:
            if is_no_answer(catalog, name, reply):
                unanswered.append(catalog.attribute_index(name))
            elif (one := value(name, reply)) is None:
                spent += 1
            else:
                heard.setdefault(name, []).append(one)
    for name, word in {**talk.said, **talk.corrected}.items():
        if not is_no_answer(catalog, name, word) and (one := value(name, word)) is not None:
            stated[name] = one
    # Only an answer can be mistaken, so reading anything else back changes nothing.
    answered = set(map(catalog.attribute_index, heard))
    certain = {*map(catalog.attribute_index, stated), *({*loose, *unanswered, *replaced} - answered)}
    view = View.from_names(
        catalog,
        opening=stated,
        answers=heard,
        told=bool(talk.told),
        read_back=[name for name in talk.read_back if catalog.attribute_index(name) not in certain],
        max_turns=solver.max_turns,
        rules=rules,
    )
    for attribute in unanswered:
        view = view.after_turn(Turn(attribute, unsure=True))
    view = replace(
        view,
        questions=view.questions + spent,
        turns=view.turns + spent + bool(refused),
        indifferent_ids=tuple(sorted(loose - answered - set(map(catalog.attribute_index, stated)))),
        refused_index=refused[0] if refused else None,
        warned=bool(talk.warned) and rules != "v0",
    )
    if view.turns_left < 1:
        raise InputError(f"all {view.max_turns} turns are spent, so the dialogue is over")
    return view, bounds


def read_wish(inventory: Inventory, attribute: str, said: object, *, strict: bool) -> Wish:
    """A value, "any", several values or a bound. Anything else is an error, or else met by no item."""
    catalog, several = inventory.catalog, isinstance(said, set | frozenset | list | tuple)
    position = catalog.attribute_index(attribute)
    if not several:
        said = re.sub(r"(?i)(?<=\d) ?max\.?$", " or less", str(said))  # Else "max" would pass for a unit.
        if is_indifferent(catalog, attribute, said):
            return Wish()
        with suppress(InputError):
            return Wish(_value(inventory, attribute, said))
    parts = list(said) if isinstance(said, set | frozenset | list | tuple) else [said]
    within, unknown = inventory.having(position, []), []
    for part in parts:
        whole = several or _bounded(inventory, position, str(part)) is not None
        for piece in [part] if whole else filter(str.strip, _OR.split(fold(str(part)))):
            try:
                within |= inventory.having(position, [_value(inventory, attribute, piece)])
            except InputError as error:
                if (bounded := _bounded(inventory, position, str(piece))) is None:
                    unknown.append(error)
                else:
                    within |= bounded
    if strict and (unknown or not parts or not str(said).strip(",/| ")):
        raise unknown[0] if unknown else InputError(f"no value is given for {attribute}")
    # "Under 50" may be just one of the ranges.
    value = catalog.items[int(within.argmax())].values[position]
    alone = not unknown and (within == inventory.having(position, [value])).all()
    return Wish(value) if alone else Wish(within=within)


def _value(inventory: Inventory, attribute: str, said: object) -> str:
    try:
        return find_value(inventory.catalog, attribute, said)
    except InputError:
        values = inventory.catalog.values[inventory.catalog.attribute_index(attribute)]
        matches = [value for value in values if _spellings(value) & _spellings(str(said))]
        if len(matches) != 1:
            raise
        return matches[0]


def _spellings(text: str) -> set[str]:
    """Without accents, spaces and punctuation, singular or plural. Marks beside a digit mean something."""
    bare = re.sub(r"(?<!\d)[\s_.!'’\u0300-\u036f-](?!\d)|\s", "", unicodedata.normalize("NFD", fold(text)))
    return {
        bare,
        re.sub(r"(?<=...)s$", "", bare),
        re.sub(r"(?<=[sxh])es$", "", bare),
        re.sub("ies$", "y", bare),
    }


def _bounded(inventory: Inventory, attribute: int, text: str) -> Bools | None:
    """The items whose exact amount is within the bound, if the text is one and the attribute has numbers."""
    text = _THOUSANDS.sub("", fold(text).rstrip(".!"))
    for match in filter(None, (pattern.fullmatch(text) for pattern in _BOUNDS)):
        edges = {name: number_in(edge.strip().upper()) for name, edge in match.groupdict().items()}
        if not any(map(math.isnan, edges.values())) and (amounts := inventory.amounts[attribute]) is not None:
            low, high = sorted([edges.get("least", -math.inf), edges.get("most", math.inf)])
            inside = (amounts > edges.get("over", -math.inf)) & (amounts < edges.get("under", math.inf))
            return inside & (amounts >= low) & (amounts <= high)
    return None
