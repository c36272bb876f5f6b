"""What a customer's words mean."""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from garden_gym import InputError, Solver, Turn, View
from garden_gym._io.shops import find_value, is_indifferent, is_no_answer, number_in
from garden_gym._io.tables import fold
from garden_gym._support import Bools, Floats, check_count

from .conversation import Talk
from .inventory import Inventory

_OR = re.compile(r",? or |[/|]|(?<!\d),|,(?!\d{3}\b)")
_THOUSANDS = re.compile(r"(?<=\d)(?<!\b0)[.,](?=\d{3}(?!\d))")
_BELOW = "under|below|(less|lower|cheaper|smaller) than"
_ABOVE = "over|above|(more|higher|greater|bigger|larger) than"
_OVER, _LEAST, _UNDER, _MOST = (rf"(\. |:)? ?(?P<{e}>.{{1,20}}?)" for e in ("over", "least", "under", "most"))
_LOW = rf"(({_ABOVE}|>(?!=)){_OVER}|(at least|not? ({_BELOW})|from|min(imum)?|>=|≥){_LEAST})"
_HIGH = rf"(({_BELOW}|<(?!=)){_UNDER}|(at most|not? ({_ABOVE})|up ?to|max(imum)?|<=|≤){_MOST})"
_BOUNDS = (
    _LOW,
    _HIGH,
    rf"{_LOW},? (and |but |to )?{_HIGH}",
    rf"{_HIGH},? (and|but) {_LOW}",
    rf"{_MOST} ?(or |and )?(less|under|below|lower|cheaper|max(imum)?|tops|at most)",
    rf"{_LEAST} ?(or |and )?(more|over|above|higher|up|minimum|plus|at least|\+)",  # "90 min" is minutes.
    rf"{_LEAST} to under{_UNDER}",
    rf"(from |between )?{_LEAST}( to | and | ?[-–—] ?){_MOST}",
)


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
        wish, attribute = read_wish(inventory, name, word, strict=strict), catalog.attribute_index(name)
        if wish.value is None:
            loose.add(attribute)
        if wish.within is not None or (wish.value is None and rules == "v0"):
            within = np.ones(len(catalog), np.bool_) if wish.within is None else wish.within
            bounds[attribute] = within & bounds.get(attribute, True)
        return wish.value

    replaced = set(map(catalog.attribute_index, talk.corrected))
    # A view keeps no trace of a corrected answer or of a second tell, but each used up patience.
    retold = rules != "v0" and talk.told not in (None, 0, 1)
    spent = len(replaced) + (check_count("told", talk.told) - 1 if retold else 0)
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
        # A refusal of the last offer that the rules allow still gets another.
        turns=min(view.turns + spent + 1, view.max_turns - 1) if refused else view.turns + spent,
        indifferent_ids=tuple(sorted(loose - answered - set(map(catalog.attribute_index, stated)))),
        refused_index=refused[0] if refused else None,
        warned=bool(talk.warned) and rules != "v0",
    )
    if view.turns_left < 1:
        raise InputError(f"all {view.max_turns} turns are spent, so the dialogue is over")
    return view, bounds


def read_wish(inventory: Inventory, attribute: str, said: object, *, strict: bool) -> Wish:
    """A value, "any", several values or a bound. Anything else is an error, or else met by no item."""
    catalog, position = inventory.catalog, inventory.catalog.attribute_index(attribute)
    within, unknown = inventory.having(position, []), list[InputError]()
    parts = list(said) if isinstance(said, set | frozenset | list | tuple) else [said]
    if strict and not parts:
        raise InputError(f"no value is given for {attribute}")
    for part in parts:
        try:
            if is_indifferent(catalog, attribute, part):
                return Wish()
            within |= _meeting(inventory, position, part)
        except InputError as error:
            pieces = [piece.strip() for piece in _OR.split(fold(str(part))) if piece.strip()]
            parts += pieces if len(pieces) > 1 else []
            unknown += [error] * (len(pieces) < 2)
    if strict and unknown:
        raise unknown[0]
    # "Under 50" may be just one of the ranges.
    value = catalog.items[int(within.argmax())].values[position]
    alone = not unknown and (within == inventory.having(position, [value])).all()
    return Wish(value) if alone else Wish(within=within)


def _meeting(inventory: Inventory, attribute: int, said: object) -> Bools:
    """A value's name goes before a bound, and a bound before a number, whose unit may be any word."""
    catalog, amounts, text = inventory.catalog, inventory.amounts[attribute], fold(str(said)).rstrip(".!")
    spelled = [value for value in catalog.values[attribute] if _spellings(value) & _spellings(text)]
    if amounts is not None and isinstance(said, str) and not spelled:
        for match in filter(None, (re.fullmatch(pattern, text) for pattern in _BOUNDS)):
            edges = {name: _amount(edge, amounts) for name, edge in match.groupdict().items() if edge}
            if not any(map(math.isnan, edges.values())):
                low, high = sorted([edges.get("least", -math.inf), edges.get("most", math.inf)])
                inside = (amounts > edges.get("over", -math.inf)) & (amounts < edges.get("under", math.inf))
                return inside & (amounts >= low) & (amounts <= high)
        # On its own, 1.125 is a decimal, unless it has a unit and is below every amount.
        decimal = _THOUSANDS.search(text) and number_in(text) >= np.nanmin(amounts) * (not text[-1].isdigit())
        said = said if decimal or math.isnan(amount := _amount(text, amounts)) else amount
    try:
        return inventory.having(attribute, [find_value(catalog, catalog.attributes[attribute], said)])
    except InputError:
        if len(spelled) != 1:
            raise
        return inventory.having(attribute, spelled)


@lru_cache(maxsize=4096)
def _spellings(text: str) -> set[str]:
    """Without accents, spaces and punctuation, singular or plural. Marks beside a digit mean something."""
    bare = re.sub(r"(?<!\d)[\s_.!'’\u0300-\u036f-](?!\d)|\s", "", unicodedata.normalize("NFD", fold(text)))
    return {
        bare,
        re.sub("ies$", "y", bare),
        *(re.sub(end, "", bare) for end in ("(?<=...)s$", "(?<=[sxh])es$")),
    }


def _amount(text: str, amounts: Floats) -> float:
    """1,500, 1.500 and 1.5k are 1500, unless that is far beyond these amounts and 1.5 is among them."""
    small = number_in(_THOUSANDS.sub(".", text).upper())
    large = number_in(_THOUSANDS.sub("", text).upper()) * (1000 if re.search(r"\d ?k\b", text) else 1)
    return small if small >= np.nanmin(amounts) and large > 10 * np.nanmax(amounts) else large
