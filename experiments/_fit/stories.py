"""The likelihood of how customers talk under v1: every way in which the rules could have led to a log.

A dialogue's chance is a product of what is certain, of its opening, and of a sum over the hidden goal.
The agent's choices and the chance of a known combination do not depend on the traits, and are left out.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from garden_gym import Catalog, Dialogue
from garden_gym._support import Floats, Ints

from .heard import UNSOLD, Answer, Hearing, Offered, marks_any
from .likelihood import Stories, Story

_MOST_DOUBTS = 10
"""Offers are not weighed if the attributes that are open or only answered give over 2 ** this stories."""


class _Hidden(NamedTuple):
    """`truth` has each attribute's value id or "any", if known. The `answers` are about the others.

    The customer may or may not mind the `unknown` attributes.
    """

    truth: tuple[int | None, ...]
    unknown: tuple[int, ...]
    answers: tuple[Answer, ...]
    offered: Offered


class TalkStories:
    """The sums that make up a log's likelihood. Once they are read, `oddities` counts what was set aside."""

    def __init__(self, catalog: Catalog, dialogues: Sequence[Dialogue]) -> None:
        self._catalog, self.oddities = catalog, Counter[str]()
        self._certain, self._hidden = Counter[tuple[str, bool]](), Counter[_Hidden]()
        self._openings = Counter[tuple[tuple[int, ...], bool]]()
        self._candidates = lru_cache(maxsize=256)(self._nearest)
        self._opens, self._any, self._noise = (
            [f"{trait}.{name}" for name in catalog.attributes] for trait in ("opens", "indifferent", "noise")
        )
        self._whole_goals = any(map(marks_any, dialogues))
        for dialogue in dialogues:
            self._count(dialogue)

    def __iter__(self) -> Iterator[tuple[Stories, int]]:
        for (named, said_any), count in self._openings.items():
            yield self._opening(named, said_any), count
        unsaid = Counter[int]()
        for hidden, count in self._hidden.items():
            stories, offered = self._explained(hidden, count)
            yield stories, count
            if not (offered.refused or offered.shown):
                unsaid.update(dict.fromkeys(hidden.unknown, count))
        for a, count in unsaid.items():
            yield {self._silent(a, minded=True): 1, self._silent(a, minded=False): 1}, count
        for event, count in self._certain.items():
            yield {(event,): 1}, count

    def _count(self, dialogue: Dialogue) -> None:
        catalog, heard = self._catalog, Hearing(dialogue)
        truth, unsold = heard.truth, [a for a, value in heard.truth.items() if value == UNSOLD]
        answers = sorted(answer for a, answer in heard.answers.items() if a not in unsold)
        known = (*heard.answers, *(truth if self._whole_goals else (*heard.stated, *unsold)))
        offered = heard.offered
        if not (self._whole_goals or isinstance(dialogue.details.get("right"), bool)):
            offered = offered._replace(right=None)
        minded = {a: not catalog.is_any(truth.get(a, 0)) for a in known}
        values, loose = catalog.apart(dialogue.opening_ids)
        named = tuple(a for a in map(catalog.about, values) if minded[a] and a not in unsold)
        events = [("volunteer", added) for added in heard.volunteered]
        for a, minds in minded.items():
            events += [(self._any[a], False)] if a in named or a in unsold else self._silent(a, minded=minds)
        for answer in answers:
            if answer.attribute in truth:
                events += self._answered(answer, wrong=answer.value != truth[answer.attribute])
        self._certain.update(events)
        self.oddities.update(heard.oddities)
        self._openings[named, bool(loose)] += 1
        unchecked = tuple(answer for answer in answers if answer.attribute not in truth)
        unknown = tuple(a for a in catalog.actions.asks if a not in minded)
        self._hidden[_Hidden(tuple(map(truth.get, catalog.actions.asks)), unknown, unchecked, offered)] += 1

    def _silent(self, a: int, *, minded: bool) -> Story:
        return ((self._any[a], False), (self._opens[a], False)) if minded else ((self._any[a], True),)

    def _answered(self, answer: Answer, *, wrong: bool) -> Story:
        noise: Story = ((self._noise[answer.attribute], wrong),) * (self._catalog.sizes[answer.attribute] > 1)
        return (*noise, ("catch", answer.caught)) if wrong and answer.caught is not None else noise

    def _opening(self, named: tuple[int, ...], said_any: bool) -> Stories:
        """An "any" must have been brought up. Otherwise any one of the values may have been."""

        def story(brought_up: int | None) -> Story:
            return tuple((self._opens[a], a != brought_up) for a in named)

        if said_any:
            return {(*story(None), ("extra", True)): 1}
        others = len(self._opens) - len(named)
        plain = story(None) + (("extra", False),) * bool(others)
        return {plain: 1.0} | {(*story(a), ("extra", True)): 1 / (others + 1) for a in named}

    def _explained(self, hidden: _Hidden, count: int) -> tuple[Stories, Offered]:
        """The stories of the goal, with as many of the verdicts as some goal agrees with."""
        whole, unknown = hidden.offered, hidden.unknown
        if not self._candidates(hidden.truth)[2] and hidden.answers:
            self.oddities["wanted what no item has, so their other answers cannot be checked"] += count
            hidden = hidden._replace(answers=())
        if unknown and len(unknown) + len(hidden.answers) > _MOST_DOUBTS and (whole.refused or whole.shown):
            self.oddities["left too many attributes open for their verdicts to be weighed"] += count
            if whole.may_retry and whole.right is not None and (whole.refused or not whole.right):
                self._certain["retry", bool(whole.refused)] += count
            whole = Offered()
        for offered in (whole, Offered(whole.refused[:1], may_retry=whole.may_retry), Offered()):
            loose = unknown if offered.refused or offered.shown else ()
            if stories := self._goals(hidden._replace(unknown=loose, offered=offered)):
                break
        if offered != whole:
            self.oddities["judged an offer otherwise than their wish, so that verdict is not used"] += count
        return stories, offered

    def _goals(self, hidden: _Hidden) -> Stories:
        """Sums over combinations, by which answers are wrong and which `unknown` are not minded."""
        catalog, (truth, unknown, answers, (refused, shown, right, may_retry)) = self._catalog, hidden
        goals, weights, _ = self._candidates(truth)
        asked = [answer.attribute for answer in answers]
        wrong = goals[:, asked] != [answer.value for answer in answers]
        weights = weights * np.exp(wrong @ -np.log([max(catalog.sizes[a] - 1, 1) for a in asked]))
        mistakes, row = np.unique(wrong @ (1 << np.arange(len(asked))), return_inverse=True)

        # An offer is right if its differences from the goal are among the bits of those not minded.
        never, patterns = 1 << len(unknown), np.arange(1 << len(unknown))
        bits = np.array([never * (value is None or not catalog.is_any(value)) for value in truth])
        bits[list(unknown)] = 1 << np.arange(len(unknown))
        differences = (goals[:, None] != catalog.combinations[[*refused, *shown]]) @ bits
        near = (differences < never).any(axis=1)
        suits = differences[near, :, None] & ~patterns == 0
        allowed = weights[near, None] * ~suits[:, : len(refused)].any(axis=1)
        success = suits[:, len(refused) :].any(axis=1)
        table = np.zeros((2, len(mistakes), never))
        table[0] = np.bincount(row, weights * ~near)[:, None]
        for verdict in (0, 1):
            np.add.at(table[verdict], row[near], allowed * (success == verdict))
        if right is not None:
            table[1 - right] = 0

        said = [
            sum((self._answered(one, wrong=bool(code >> k & 1)) for k, one in enumerate(answers)), ())
            for code in mistakes.tolist()
        ]
        unsaid: list[Story] = [()]
        for a in unknown:
            unsaid = [story + self._silent(a, minded=minds) for minds in (True, False) for story in unsaid]
        retry: Story = (("retry", bool(refused)),) * (may_retry and bool(refused or shown))
        endings, stories = (retry, retry if refused else ()), dict[Story, float]()
        cells = zip(np.argwhere(table).tolist(), table[table > 0].tolist(), strict=True)
        for (verdict, at, pattern), weight in cells:
            story = said[at] + unsaid[pattern] + endings[verdict]
            stories[story] = stories.get(story, 0.0) + weight
        return stories

    def _nearest(self, truth: tuple[int | None, ...]) -> tuple[Ints, Floats, bool]:
        """The goals with these values, their chances, and whether they are items' combinations."""
        catalog = self._catalog
        known = [a for a, value in enumerate(truth) if value is not None and not catalog.is_any(value)]
        values = np.array([truth[a] for a in known], dtype=np.int64)
        misses = (catalog.combinations[:, known] != values).sum(axis=1)
        misses += 2 * len(truth) * (catalog.prior == 0)
        nearest = np.flatnonzero(misses == misses.min())
        goals = catalog.combinations[nearest]
        goals[:, known] = values
        return goals, catalog.prior[nearest] / catalog.prior[nearest].sum(), not misses.min()
