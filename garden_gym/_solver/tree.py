"""Summing over every dialogue that a pure policy can have."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from .._core import (
    Caller,
    Catalog,
    Dialogue,
    Population,
    Turn,
    View,
    open_indices,
    posterior_of,
    stated_value,
)
from .._core import rules as _rules
from .stakes import Stakes

Reply = tuple[float, int, int | None]

_GOALS_PER_NODE = 1_000
_BATCH = 4_096


class BudgetExceeded(Exception):
    """The tree has more nodes than its budget."""


class Ending(NamedTuple):
    """One way for a dialogue to end: `turn` is taken in `view`.

    `reach` is its chance if patience were no object, and `chance` its real one. The last three are
    the expected outcome, given this ending.
    """

    view: View
    turn: Turn
    reach: float
    chance: float
    left: bool
    success: float
    question_cost: float
    untold: float


class Walk(NamedTuple):
    """A policy's whole tree: its endings, its action in each view, and one way to reach each view."""

    endings: list[Ending]
    actions: dict[View, int]
    parents: dict[View, tuple[View, Turn]]

    def story(self, view: View) -> Dialogue:
        """A dialogue that leads to the view."""
        turns = []
        while view in self.parents:
            view, turn = self.parents[view]
            turns.append(turn)
        return Dialogue(
            catalog=view.catalog,
            max_turns=view.max_turns,
            opening_ids=view.opening_ids,
            turns=tuple(turns[::-1]),
        )


class Tree:
    """The dialogues of one shop. Nodes are made as policies reach them, and shared between policies."""

    def __init__(self, catalog: Catalog, population: Population, max_turns: int) -> None:
        self.catalog, self.population, self.max_turns = catalog, population, max_turns
        self._stakes = Stakes(population, max_turns)
        self._replies: dict[tuple[_rules.ValueIds, _rules.ValueIds, int], list[Reply]] = {}

    def openings(self) -> dict[View, float]:
        """The chance of each first view."""
        pairs = _openings(self.catalog, self.population.extra)
        return {View(self.catalog, self.max_turns, ids): chance for chance, ids in pairs}

    def replies(self, view: View, attribute: int) -> list[Reply]:
        """(chance, answer, volunteered value) for each reply of a customer who stays."""
        key = view.stated_ids, view.answer_ids, attribute
        replies = self._replies.get(key)
        if replies is None:
            stated = stated_value(view, attribute)
            replies = self._replies[key] = (
                [(1.0, stated, None)] if stated is not None else list(self._fresh_replies(view, attribute))
            )
        return replies

    def walk(self, caller: Caller, budget: int) -> Walk:
        """Ask the policy once in each view that it can reach.

        A view counts as one node, and one more for each 1,000 combinations of the catalog.
        """
        walk, layer = Walk([], {}, {}), self.openings()
        views_left = budget / (1 + len(self.catalog.prior) // _GOALS_PER_NODE)
        while layer:
            views_left -= len(layer)
            following: dict[View, float] = {}
            views = list(layer)
            for start in range(0, len(views), _BATCH):
                if len(following) > views_left:
                    raise BudgetExceeded
                batch = views[start : start + _BATCH]
                for view, action in zip(batch, caller.act_all(batch, walk.story), strict=True):
                    walk.actions[view] = action
                    self._follow(view, action, layer[view], walk, following)
                    if len(following) > views_left:
                        raise BudgetExceeded
            layer = following
        return walk

    def _fresh_replies(self, view: View, attribute: int) -> Iterator[Reply]:
        noise, volunteer = self.population.noise, self.population.volunteer
        goals, belief = posterior_of(view, noise)
        unmentioned = [a for a in open_indices(view) if a != attribute]
        return _rules.replies(
            self.catalog, goals, belief, attribute, unmentioned, noise=noise, volunteer=volunteer
        )

    def _follow(
        self, view: View, action: int, reach: float, walk: Walk, following: dict[View, float]
    ) -> None:
        stay, tell, asked = self._stakes.stay, self.catalog.tell_action, view.questions
        if action > tell:
            combination = self.catalog.combination_of.item(action - tell - 1)
            success = posterior_of(view, self.population.noise).chance_of(combination)
            walk.endings.append(self._ending(view, Turn(action), reach, asked, None, success))
            return
        turns = [(1.0, Turn(action))]
        if action < tell:
            if stay[asked] > stay[asked + 1]:
                walk.endings.append(self._ending(view, Turn(action), reach, asked, asked + 1, 0.0))
            asked += 1
            replies = self.replies(view, action) if stay[asked] > 0 else []
            turns = [(chance, Turn(action, answer, added)) for chance, answer, added in replies]
        for chance, turn in turns:
            if view.turns_left == 1:
                walk.endings.append(self._ending(view, turn, reach * chance, asked, None, 0.0))
                continue
            child = view.after(action, turn.answer, turn.volunteered)
            known = following.get(child)
            if known is None:
                walk.parents[child] = view, turn
            following[child] = (known or 0.0) + reach * chance

    def _ending(
        self, view: View, turn: Turn, reach: float, stayed: int, refused: int | None, success: float
    ) -> Ending:
        """The ending for those who stay through `stayed` questions but not, if given, through `refused`."""
        stakes, tell = self._stakes, self.catalog.tell_action
        share, cost, care = stakes.stay[stayed], stakes.cost[stayed], stakes.care[stayed]
        if refused is not None:
            share, cost, care = (
                share - stakes.stay[refused],
                cost - stakes.cost[refused],
                care - stakes.care[refused],
            )
        untold = 0.0 if view.told or turn.action == tell else care / share
        left = turn.action is None or turn.action <= tell
        return Ending(
            view, turn, reach, reach * share, left, success, (refused or stayed) * cost / share, untold
        )


@lru_cache(maxsize=8)
def _openings(catalog: Catalog, extra: float) -> list[tuple[float, _rules.ValueIds]]:
    return list(_rules.openings(catalog, extra))
