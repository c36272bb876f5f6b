"""A dialogue as the JSON record of a log, and back. Records use names, so that people can read them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ._catalog import Catalog
from ._dialogue import Dialogue, Turn
from ._errors import InputError, check_count, check_number, unknown_name
from ._population import Customer
from ._reset_options import goal_combination
from ._rules import Outcome, ValueIds, turn_limit

Record = dict[str, Any]

_ACTIONS = ("ask", "tell", "recommend", "unreadable")


def to_record(dialogue: Dialogue) -> Record:
    """The dialogue as plain data."""
    catalog, outcome, customer = dialogue.catalog, dialogue.outcome, dialogue.customer
    return {
        "agent": dialogue.agent,
        "episode": dialogue.episode,
        "max_turns": dialogue.max_turns,
        "opening": _named(catalog, dialogue.opening_ids),
        "turns": [_turn_record(catalog, turn) for turn in dialogue.turns],
        "goal": None
        if dialogue.goal is None
        else _named(catalog, catalog.combinations[dialogue.goal].tolist()),
        "customer": customer and _fields(customer),
        "outcome": outcome and _fields(outcome) | {"satisfaction": outcome.satisfaction},
        "rating": dialogue.rating,
        "comment": dialogue.comment,
        "courteous": dialogue.courteous,
        "confidence": dialogue.confidence,
        "details": dict(dialogue.details),
    }


def from_record(record: Record, catalog: Catalog) -> Dialogue:
    """The inverse of `to_record`. Only `opening` and `turns` are required."""
    try:
        goal, customer, outcome, rating, confidence = map(
            record.get, ("goal", "customer", "outcome", "rating", "confidence")
        )
        dialogue = Dialogue(
            catalog=catalog,
            max_turns=turn_limit(catalog, record.get("max_turns")),
            opening_ids=_ids(catalog, record["opening"]),
            turns=tuple(_turn(catalog, turn) for turn in record["turns"]),
            goal=None if goal is None else goal_combination(catalog, goal),
            customer=None if customer is None else Customer(**customer),
            outcome=None if outcome is None else _outcome(outcome),
            rating=None if rating is None else check_number("rating", rating, -math.inf),
            comment=str(record.get("comment") or ""),
            agent=str(record.get("agent") or ""),
            episode=check_count("episode", record.get("episode") or 0),
            courteous=_flag("courteous", record.get("courteous") or False),
            confidence=None if confidence is None else check_number("confidence", confidence),
            details=dict(record.get("details") or {}),
        )
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"the key {error} is missing") from error
    except (TypeError, AttributeError, ValueError) as error:
        raise InputError(f"a field has the wrong type ({error})") from error
    check_order(dialogue)
    return dialogue


def check_order(dialogue: Dialogue) -> None:
    """Refuse turns after the end."""
    if len(dialogue.turns) > dialogue.max_turns:
        raise InputError(f"there are {len(dialogue.turns)} turns, but max_turns is {dialogue.max_turns}")
    for number, turn in enumerate(dialogue.turns[:-1], 1):
        if turn.action not in (None, dialogue.catalog.tell_action) and turn.answer is None:
            raise InputError(f"turn {number} is a recommendation or has no answer, yet more turns follow")


def _fields(traits: Customer | Outcome) -> Record:
    return {name: getattr(traits, name) for name in traits.__dataclass_fields__}


def _named(catalog: Catalog, ids: Sequence[int]) -> dict[str, str]:
    return {catalog.attributes[catalog.attribute_of[v]]: catalog.value_names[v] for v in ids}


def _ids(catalog: Catalog, said: Mapping[str, str]) -> ValueIds:
    return tuple(sorted(catalog.value_id(attribute, value) for attribute, value in said.items()))


def _turn_record(catalog: Catalog, turn: Turn) -> Record:
    record: Record
    if turn.action is None:
        record = {"action": "unreadable"}
    elif turn.action < catalog.tell_action:
        answer = None if turn.answer is None else catalog.value_names[turn.answer]
        record = {"action": "ask", "attribute": catalog.attributes[turn.action], "answer": answer}
        if turn.volunteered is not None:
            record["volunteered"] = _named(catalog, [turn.volunteered])
    elif turn.action == catalog.tell_action:
        record = {"action": "tell"}
    else:
        index = turn.action - catalog.tell_action - 1
        record = {"action": "recommend", "item": catalog.items[index].name, "index": index}
    return record if turn.text is None else record | {"text": turn.text}


def _turn(catalog: Catalog, record: Record) -> Turn:
    kind = str(record["action"]).strip().lower()
    text = None if record.get("text") is None else str(record["text"])
    if kind == "ask":
        attribute, answer = record["attribute"], record["answer"]
        added = _ids(catalog, record.get("volunteered") or {})
        if len(added) > (answer is not None):
            raise InputError("a customer volunteers at most one value, and only after an answer")
        answer_id = None if answer is None else catalog.value_id(attribute, answer)
        return Turn(catalog.attribute_index(attribute), answer_id, added[0] if added else None, text)
    if kind == "recommend":
        index = record.get("index")
        # Names may repeat, so the index decides, as long as it agrees with the name.
        if index not in range(len(catalog)) or catalog.items[int(index)].name != record["item"]:
            index = catalog.item_index(record["item"])
        return Turn(catalog.tell_action + 1 + int(index), text=text)
    if kind not in _ACTIONS:
        raise unknown_name("action", kind, _ACTIONS)
    return Turn(catalog.tell_action if kind == "tell" else None, text=text)


def _outcome(record: Record) -> Outcome:
    flags = {name: _flag(name, record[name]) for name in ("success", "untold", "left")}
    return Outcome(question_cost=check_number("question_cost", record["question_cost"]), **flags)


def _flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise InputError(f"{name} must be true or false, not {value!r:.80}")
    return bool(value)
