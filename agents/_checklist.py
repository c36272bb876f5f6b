"""A script with a few options, which does not know the population and trusts the customer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from garden_gym import Catalog, InputError, View
from garden_gym._core import (
    ANSWERED,
    OPEN,
    STATED,
    STATUSES,
    Evidence,
    Offers,
    flexibility,
    refused_in,
    weigh_words,
    word_of,
)
from garden_gym._support import (
    TIE,
    Floats,
    Ints,
    batches,
    check_count,
    check_number,
    first_bests,
    unknown_name,
)

from ._scripted import Telling, check_telling

BY_ENTROPY = "entropy"
NO_QUESTION = -1

_HAND_OVER = {"never": 0.0, "always": math.inf}
_REMEMBERED_WORDS = 200_000


class Trust(NamedTuple):
    """By word: the `best` combination, how `sure` it is, and the `least_certain` open attribute."""

    best: Ints
    sure: Floats
    least_certain: Ints


def trust(catalog: Catalog, rules: str, words: Ints, refused: Ints) -> Trust:
    """Weigh the combinations that differ least from each word by popularity. In v0 statements come first."""
    value, status = np.divmod(words, STATUSES)
    alike = words if rules == "v0" else np.where(status >= STATED, STATUSES * value + ANSWERED, words)
    parts = []
    for batch in batches(np.full(len(words), catalog.combinations.size)):
        beliefs = weigh_words(catalog, _trusting(catalog), alike[batch], refused[batch])
        suits = Offers(catalog, beliefs, flexibility(words[batch], 0.0)).right * (beliefs > 0)
        suits[np.arange(len(catalog.prior)) == refused[batch, None]] = -1
        entropies = np.where(words[batch] == OPEN, _entropies(catalog, beliefs), 0)
        question = np.where(entropies.max(axis=1) > TIE, first_bests(entropies), NO_QUESTION)
        parts.append((first_bests(suits), suits.max(axis=1, initial=0), question))
    return Trust(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, kw_only=True)
class Checklist:
    """Asks up to `questions` open attributes, until warned or `sure` of an item. Then it ends the dialogue.

    `ask` lists the attributes, as names or as "name+name", or is "entropy" for the least certain one each
    time. The default is the catalog's order, and "#2" means its second attribute. It does not `tell` once
    warned. Under v1 it hands over if less sure than `hand_over`, which may also be "always" or "never".
    """

    pure: ClassVar[bool] = True
    ask: str | Sequence[str] | None = None
    questions: int = 2
    sure: float | None = None
    tell: Telling = "last"
    hand_over: float | str = "always"

    def __post_init__(self) -> None:
        check_count("questions", self.questions)
        check_telling(self.tell)
        if self.sure is not None:
            check_number("sure", self.sure, 0, 1)
        if not isinstance(self.hand_over, str):
            check_number("hand_over", self.hand_over, 0, 1)
        elif self.hand_over not in _HAND_OVER:
            raise InputError(f"{unknown_name('hand_over', self.hand_over, _HAND_OVER)}, or give a share")
        if self.ask is not None:
            object.__setattr__(
                self, "ask", tuple(self.ask) if isinstance(self.ask, list | tuple) else str(self.ask)
            )

    def act(self, view: View) -> int:
        """The next action."""
        return self.act_batch([view])[0]

    def act_batch(self, views: Sequence[View]) -> list[int]:
        """The next action in each view of one shop."""
        return [self._action(view, *row) for view, row in zip(views, _trusted(views), strict=True)]

    def confidence(self, view: View) -> float:
        """How sure it is of its best item."""
        return _trusted([view])[0][2]

    def order(self, catalog: Catalog) -> tuple[int, ...] | None:
        """The positions of the attributes that it asks, or None if it goes by entropy."""
        return _order(catalog, self.ask)

    def describe(self, catalog: Catalog, rules: str) -> str:
        """What it does, in plain English."""
        order, steps = self.order(catalog), ["tell the plan"] * (self.tell == "first")
        if self.questions:
            names = (
                "the least certain attribute"
                if order is None
                else ", then ".join(catalog.attributes[a] for a in order)
            )
            limits = [f"at most {self.questions} question{'s' * (self.questions > 1)}"]
            limits += ["none once warned"] * (rules != "v0")
            limits += [] if self.sure is None else [f"none once {self.sure:.0%} sure"]
            steps.append(f"ask {names}, where still open ({', '.join(limits)})")
        steps += [f"tell the plan{' unless warned' * (rules != 'v0')}"] * (self.tell == "last")
        if rules == "v0" or self._least_sure == 0:
            steps.append("offer the likeliest item")
        elif self._least_sure == math.inf:
            steps.append("hand over")
        else:
            steps.append(f"hand over if under {self._least_sure:.0%} sure, else offer the likeliest item")
        return "; ".join(steps)

    def spec(self) -> str:
        """The text that `--agent` takes for it."""
        ask = self.ask if self.ask is None or isinstance(self.ask, str) else "+".join(self.ask)
        options = {
            "ask": ask,
            "questions": self.questions,
            "sure": self.sure,
            "tell": self.tell,
            "hand_over": self.hand_over,
        }
        return "checklist:" + ",".join(
            f"{key}={value}" for key, value in options.items() if value is not None
        )

    @property
    def _least_sure(self) -> float:
        return _HAND_OVER[self.hand_over] if isinstance(self.hand_over, str) else self.hand_over

    def _action(self, view: View, word: tuple[int, ...], best: int, sure: float, least_certain: int) -> int:
        if not view.warned and view.refused_index is None and view.turns_left > 1:
            if self.tell == "first" and not view.told:
                return view.tell()
            if view.questions < self.questions and (self.sure is None or sure < self.sure - TIE):
                order = self.order(view.catalog)
                question = (
                    least_certain
                    if order is None
                    else next((a for a in order if word[a] == OPEN), NO_QUESTION)
                )
                if question != NO_QUESTION:
                    return question
            if self.tell == "last" and not view.told:
                return view.tell()
        return (
            view.hand_over()
            if view.rules != "v0" and sure < self._least_sure - TIE
            else view.catalog.offer(best)
        )


@lru_cache(maxsize=256)
def _order(catalog: Catalog, ask: str | tuple[str, ...] | None) -> tuple[int, ...] | None:
    if ask is None:
        return tuple(catalog.actions.asks)
    if isinstance(ask, str) and ask.lower() == BY_ENTROPY:
        return None
    positions = {f"#{a + 1}": a for a in catalog.actions.asks}
    names = [name.strip() for name in ask.split("+")] if isinstance(ask, str) else ask
    return tuple(positions[name] if name in positions else catalog.attribute_index(name) for name in names)


def _trusted(views: Sequence[View]) -> list[tuple[tuple[int, ...], int, float, int]]:
    """Each view's word, and its row of `trust`."""
    catalog, rules = views[0].catalog, views[0].rules
    known, keys = _remembered(catalog, rules), [(*word_of(view), refused_in(view)) for view in views]
    if len(known) > _REMEMBERED_WORDS:
        known.clear()
    if missing := list({key for key in keys if key not in known}):
        codes = np.array(missing)
        columns = (column.tolist() for column in trust(catalog, rules, codes[:, :-1], codes[:, -1]))
        known.update(zip(missing, zip(*columns, strict=True), strict=True))
    return [(key, *known[key]) for key in keys]


@lru_cache(maxsize=4)
def _remembered(catalog: Catalog, rules: str) -> dict[tuple[int, ...], tuple[int, float, int]]:
    return {}


@lru_cache(maxsize=4)
def _trusting(catalog: Catalog) -> Evidence:
    return Evidence(catalog, 0.0)


def _entropies(catalog: Catalog, beliefs: Floats) -> Floats:
    rows, goals = np.nonzero(beliefs)
    cells = rows[:, None] * catalog.n_values + catalog.combinations[goals]
    weights = beliefs[rows, goals].repeat(len(catalog.attributes))
    chances = np.bincount(cells.ravel(), weights, len(beliefs) * catalog.n_values).reshape(len(beliefs), -1)
    entropies: Floats = np.add.reduceat(
        -chances * np.log(np.where(chances, chances, 1)), catalog.offsets, axis=1
    )
    return entropies
