"""A dialogue as the JSON record of a log, and back. Records use names, so that people can read them."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from ..._core import (
    MAX_TURNS,
    Catalog,
    Customer,
    Dialogue,
    Outcome,
    Population,
    Turn,
    ValueIds,
    goal_combination,
    name_action,
    turn_limit,
)
from ..._support import InputError, check_count, check_number, unknown_name
from ..shops import find_value, is_no_answer
from ..tables import is_missing
from .names import is_departure

Record = dict[str, Any]

_ACTIONS = ("ask", "tell", "recommend", "unreadable")
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}
_REMEMBERED = 100_000

_T = TypeVar("_T")


def to_record(dialogue: Dialogue) -> Record:
    """The dialogue as plain data."""
    catalog, outcome, customer = dialogue.catalog, dialogue.outcome, dialogue.customer
    return {
        "agent": dialogue.agent,
        "episode": dialogue.episode,
        "max_turns": dialogue.max_turns,
        "opening": dialogue.opening,
        "turns": [_turn_record(catalog, turn) for turn in dialogue.turns],
        "goal": dialogue.wanted,
        "customer": None if customer is None else _fields(customer),
        "outcome": None if outcome is None else _fields(outcome) | {"satisfaction": outcome.satisfaction},
        "rating": dialogue.rating,
        "comment": dialogue.comment,
        "courteous": dialogue.courteous,
        "confidence": dialogue.confidence,
        "details": dict(dialogue.details),
    }


class RecordReader:
    """The inverse of `to_record`. Equal turns, goals and traits are read once and shared."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._opening = _remembering(lambda said: _ids(catalog, said))
        self._turn = _remembering(lambda record: _turn(catalog, record, stayed=True))
        self._last_turn = _remembering(lambda record: _turn(catalog, record, stayed=False))
        self._goal = _remembering(lambda goal: goal_combination(catalog, _binned(catalog, goal)))
        self._customer = _remembering(_customer)
        self._outcome = _remembering(_outcome)

    def read(self, record: Record, position: int) -> Dialogue:
        """A record's dialogue. Only `opening` and `turns` are required; `episode` defaults to `position`."""
        try:
            dialogue = self._dialogue(record, position)
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"the key {error} is missing") from error
        except (TypeError, AttributeError, ValueError, RecursionError) as error:
            raise InputError(f"a field has the wrong type ({error!s:.200})") from error
        check_order(dialogue)
        return dialogue

    def _dialogue(self, record: Record, position: int) -> Dialogue:
        goal, customer, outcome = map(record.get, ("goal", "customer", "outcome"))
        rating, confidence, limit, episode = (
            _number(record.get(key)) for key in ("rating", "confidence", "max_turns", "episode")
        )
        opening = self._opening(_shaped("opening", record["opening"], dict))
        listed = _shaped("turns", record["turns"], list)
        turns = (*map(self._turn, listed[:-1]), *map(self._last_turn, listed[-1:]))
        return Dialogue(
            catalog=self._catalog,
            max_turns=room_for(self._catalog, turns) if limit is None else turn_limit(self._catalog, limit),
            opening_ids=opening,
            turns=turns,
            goal=None if goal in (None, "", {}) else self._goal(goal),
            customer=None if customer is None else self._customer(customer),
            outcome=None if outcome is None else self._outcome(outcome),
            rating=None if rating is None else check_number("rating", rating, -math.inf),
            comment=str(record.get("comment") or ""),
            agent=sys.intern(str(record.get("agent") or "")),
            episode=position if episode is None else check_count("episode", episode),
            courteous=_flag("courteous", record.get("courteous") or False),
            confidence=None if confidence is None else check_number("confidence", confidence),
            details=dict(_shaped("details", record.get("details") or {}, dict)),
        )


def folded_keys(record: Record) -> Record:
    """The record with its keys in lower case, so that a "Rating" is not overlooked."""
    return {_folded(key): value for key, value in record.items()}


def read_setup(setup: Record) -> tuple[Catalog | None, Population | None, int | None]:
    """The catalog, population and seed of a run, each None if it is not there."""
    catalog, population, seed = setup.get("catalog"), setup.get("population"), _number(setup.get("seed"))
    try:
        if catalog:
            items = [(name, values, _number(popularity)) for name, values, popularity in catalog["items"]]
            catalog = Catalog.from_dict(catalog | {"items": items})
        if population:
            talk = {trait: _number(population[trait]) for trait in ("noise", "extra", "volunteer")}
            types = [{key: _number(value) for key, value in row.items()} for row in population["types"]]
            population = Population.from_dict(population | talk | {"types": types})
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"the setup is damaged ({error!r:.200})") from error
    return catalog or None, population or None, None if seed is None else check_count("the seed", seed)


def room_for(catalog: Catalog, turns: Sequence[Turn]) -> int:
    """The turn limit of a dialogue that states none: the default, or one that it did not reach."""
    if len(turns) >= MAX_TURNS:
        raise InputError(f"there are {len(turns):,} turns and the limit is {MAX_TURNS - 1}")
    default = turn_limit(catalog, None)
    return default if len(turns) <= default else len(turns) + 1


def check_order(dialogue: Dialogue) -> None:
    """Refuse turns after the end."""
    if len(dialogue.turns) > dialogue.max_turns:
        raise InputError(f"there are {len(dialogue.turns)} turns, but max_turns is {dialogue.max_turns}")
    for number, turn in enumerate(dialogue.turns[:-1], 1):
        if dialogue.catalog.actions.item(turn.action) is not None:
            raise InputError(f"turn {number} is a recommendation, yet more turns follow")


def _fields(traits: Customer | Outcome) -> Record:
    return {name: getattr(traits, name) for name in list(traits.__dataclass_fields__)[:4]}


def _ids(catalog: Catalog, said: Mapping[str, str]) -> ValueIds:
    pairs = [(attribute, value) for attribute, value in said.items() if value is not None]
    if len({catalog.attribute_index(attribute) for attribute, _ in pairs}) < len(pairs):
        raise InputError("an attribute is stated twice at once")
    return tuple(sorted(catalog.value_id(*pair) for pair in _binned(catalog, dict(pairs)).items()))


def _binned(catalog: Catalog, said: Any) -> Any:
    """Values by attribute, with each raw number replaced by its bin. Anything else passes through."""
    if not isinstance(said, dict):
        return said
    return {a: v if v is None or is_missing(str(v)) else find_value(catalog, a, v) for a, v in said.items()}


def _turn_record(catalog: Catalog, turn: Turn) -> Record:
    kind, target = name_action(catalog, turn.action)
    record: Record = {"action": kind}
    if kind == "ask":
        answer = None if turn.answer is None else catalog.value_names[turn.answer]
        record |= {"attribute": target, "answer": answer}
        if turn.unsure:
            record["unsure"] = True
        if turn.volunteered is not None:
            record["volunteered"] = catalog.named([turn.volunteered])
    elif kind == "recommend":
        record |= {"item": target, "index": catalog.actions.item(turn.action)}
    return record if turn.text is None else record | {"text": turn.text}


def _turn(catalog: Catalog, record: Record, *, stayed: bool) -> Turn:
    record = folded_keys(_shaped("a turn", record, dict))
    kind = str(record["action"]).strip().lower()
    text = None if record.get("text") is None else str(record["text"])
    if kind == "ask":
        return _question(catalog, record, stayed=stayed)._replace(text=text)
    if kind == "recommend":
        index = _number(record.get("index"))
        # Names may repeat, so the index decides, as long as it agrees with the name.
        name = str(record["item"])
        valid = isinstance(index, int) and 0 <= index < len(catalog)
        if not valid or _folded(catalog.items[index].name) != _folded(name):
            index = catalog.item_index(name)
        return Turn(catalog.actions.recommendations[index], text=text)
    if kind not in _ACTIONS:
        raise unknown_name("action", kind, _ACTIONS)
    return Turn(catalog.actions.tell if kind == "tell" else None, text=text)


def _question(catalog: Catalog, record: Record, *, stayed: bool) -> Turn:
    attribute, answer = record["attribute"], record["answer"]
    index = catalog.attribute_index(attribute)
    added = _ids(catalog, _shaped("volunteered", record.get("volunteered") or {}, dict))
    if len(added) > 1:
        raise InputError("a customer volunteers at most one value at a time")
    stayed = stayed or bool(added) or _flag("unsure", record.get("unsure") or False)
    if not stayed and (answer is None or is_departure(catalog, index, str(answer))):
        return Turn(index)
    volunteered = added[0] if added else None
    if is_no_answer(catalog, attribute, answer):
        return Turn(index, None, volunteered, unsure=True)
    return Turn(index, catalog.value_id(attribute, find_value(catalog, attribute, answer)), volunteered)


def _customer(record: Record) -> Customer:
    traits = {name: _number(value) for name, value in folded_keys(_shaped("customer", record, dict)).items()}
    return Customer(**traits | {"cares": _flag("cares", traits.get("cares", False))})


def _outcome(record: Record) -> Outcome:
    record = folded_keys(_shaped("outcome", record, dict))
    flags = {name: _flag(name, record[name]) for name in ("success", "untold", "left")}
    return Outcome(question_cost=check_number("question_cost", _number(record["question_cost"])), **flags)


def _flag(name: str, value: object) -> bool:
    if isinstance(value, str):
        value = _FLAGS.get(value.strip().lower(), value)
    if value not in (True, False):
        raise InputError(f"{name} must be true or false, not {value!r:.80}")
    return bool(value)


def _number(value: Any) -> Any:
    """A number as other programs write it: "3", 3.0, or NaN for none. The caller checks the rest."""
    if isinstance(value, str):
        try:
            value = int(value) if value.strip().isdigit() else float(value.strip() or "nan")
        except ValueError:
            return value
    if isinstance(value, float) and (math.isnan(value) or value.is_integer()):
        return None if math.isnan(value) else int(value)
    return value


def _shaped(name: str, value: object, shape: type[_T]) -> _T:
    if not isinstance(value, shape):
        raise InputError(f"{name} must be {'a list' if shape is list else 'an object'}, not {value!r:.80}")
    return value


@lru_cache(maxsize=1024)
def _folded(key: str) -> str:
    return "_".join(key.replace("-", " ").lower().split())


def _remembering(read: Callable[[Any], _T]) -> Callable[[Any], _T]:
    known: dict[str, _T] = {}

    def remembered(data: object) -> _T:
        key = repr(data)
        if key not in known:
            if len(known) >= _REMEMBERED:
                known.clear()
            known[key] = read(data)
        return known[key]

    return remembered
