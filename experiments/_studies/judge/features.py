"""What the built-in judges notice in a transcript."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from garden_gym import Catalog, InputError
from garden_gym._core import (
    CORRECTION,
    GOODBYE,
    NOT_UNDERSTOOD,
    PLAN_HEARD,
    REFUSAL,
    item_phrase,
    offer_words,
    printable,
    shelf_words,
    wish_words,
)

_COURTESY = re.compile(r"\b(?:please|thanks|thank you|gladly|kindly)\b", re.IGNORECASE)
_LEAVING = re.compile(rf"(?:^|\. ){re.escape(GOODBYE)}(?: |$)")
_BETWEEN_ITEMS = re.compile(r": |, | or |\.$")


class Reader:
    """Looks up the shop's own phrases instead of parsing English, and so copes with any catalog's names."""

    def __init__(self, catalog: Catalog, rules: str) -> None:
        self._catalog, self._rules = catalog, rules
        self._shelf_start = shelf_words(catalog, ())[:-1]
        self._items: dict[str, set[int]] = defaultdict(set)  # Items can share a name.
        for item, combination in enumerate(catalog.combination_of.tolist()):
            offers = (offer_words(catalog, item, courteous=courteous) for courteous in (False, True))
            for words in (*offers, item_phrase(catalog, item)):
                self._items[printable(words)].add(combination)
        self._wishes: dict[str, set[int]] = defaultdict(set)
        for value in (*range(catalog.n_values), *map(catalog.any_id, catalog.actions.asks)):
            wish, name = wish_words(catalog, value), catalog.value_name(value)
            clause = f"whose {catalog.attributes[catalog.about(value)]} is {name}"
            for words in (wish, wish[0].upper() + wish[1:], *[clause] * (not catalog.is_any(value))):
                self._wishes[printable(words)].add(value)
        self._wish = re.compile(rf"(?:{_longest_first(self._wishes)})(?=[.,]| and )")
        names = catalog.value_names if catalog.adjectives else ()
        for value, name in enumerate(names):
            self._wishes[printable(name)].add(value)
        self._adjective = re.compile(rf"(?<= )(?:{_longest_first(map(printable, names))})(?=[ .,])")

    def features(self, transcript: str) -> dict[str, float]:
        """Those of both versions of the rules."""
        lines = [line.partition(": ")[::2] for line in transcript.strip().split("\n")]
        agent = [words for speaker, words in lines if speaker == "Agent"]
        customer = [words for speaker, words in lines if speaker == "Customer"]
        if not customer:
            raise InputError('a transcript has lines that start with "Customer: " and "Agent: "')
        left = bool(_LEAVING.search(customer[-1]))
        declined = lines[-1][0] != "Agent" and (left or customer[-1].startswith((REFUSAL, NOT_UNDERSTOOD)))
        ending = agent[-1] if agent and not declined else ""
        said, combinations = self._said(customer), self._catalog.combinations
        return {
            "agrees": any(
                all(wish.intersection(combinations[c]) for wish in said) for c in self._shown(ending)
            ),
            "left": left,
            "courtesy": sum(len(_COURTESY.findall(words)) for words in agent),
            "utterances": len(agent),
            "told": any(words.startswith((PLAN_HEARD, CORRECTION)) for words in customer),
            "refusals": sum(words.startswith(REFUSAL) for words in customer),
            "handed_over": ending.startswith(self._shelf_start),
        }

    def _shown(self, line: str) -> set[int]:
        """The combinations that an offer or the shelf may mean."""
        phrases = [line]
        if line.startswith(self._shelf_start):  # A name may itself hold a comma or an "or".
            gaps = list(_BETWEEN_ITEMS.finditer(line))
            phrases = [line[before.end() : after.start()] for before in gaps for after in gaps]
        return {combination for phrase in phrases for combination in self._items.get(phrase, ())}

    def _said(self, lines: list[str]) -> list[set[int]]:
        """The values that each wish may mean. Under v1 the last word on an attribute replaces the others."""
        catalog, phrases = self._catalog, self._wish.findall("\n".join(lines))
        if catalog.adjectives:
            phrases[:0] = self._adjective.findall(self._wish.sub("", lines[0].removeprefix("I want")))
        wishes = [self._wishes[phrase] for phrase in phrases]
        if self._rules != "v0":
            wishes = list({frozenset(map(catalog.about, wish)): wish for wish in wishes}.values())
        return [wish for wish in wishes if not any(map(catalog.is_any, wish))]


def _longest_first(phrases: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(phrases, key=len, reverse=True)))
