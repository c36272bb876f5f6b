"""The rules of the shop, as probabilities with no random generator.

This is their one definition. The environments' steps and the solver's search are faster forms of it,
and tests hold each equal to it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from .belief import answer_chances
from .catalog import Catalog, ValueIds
from .patience import Standing, Stayers
from .population import Population
from .turn import Turn
from .view import View, open_indices, posterior_of, stated_value


class Branch(NamedTuple):
    """One thing that an action can lead to: a turn, and the view that follows unless the dialogue is over.

    It befalls the customers of `standing`, each with chance `luck`. `success` is then the chance that
    they got the right item.
    """

    turn: Turn
    luck: float
    standing: Standing
    following: View | None
    left: bool = False
    success: float = 0.0


class Rules:
    """The rules of one shop. The state is the `View`: what is hidden is summed over."""

    def __init__(self, catalog: Catalog, population: Population, max_turns: int) -> None:
        self.catalog, self.population, self.max_turns = catalog, population, max_turns
        self.share = cache(Stayers(population, max_turns).share)
        self._replies: dict[tuple[ValueIds, ValueIds, int], list[tuple[float, Turn]]] = {}

    def openings(self) -> dict[View, float]:
        """The chance of each first view."""
        pairs = _openings(self.catalog, self.population.extra)
        return {View(self.catalog, self.max_turns, ids): chance for chance, ids in pairs}

    def outcomes(self, view: View, action: int | None) -> list[Branch]:
        """All that can come of an action."""
        kind, here = self.catalog.actions.kind(action), Standing(view.questions)
        if kind == "recommend":
            success = chance_of_success(view, action, self.population.noise)
            return [Branch(Turn(action), 1.0, here, None, success=success)]
        branches, turns = [], [(1.0, Turn(action))]
        if action is not None and kind == "ask":
            leaving, here = Standing(view.questions, leaving=True), Standing(view.questions + 1)
            if self.share(leaving).weight > 0:
                branches.append(Branch(Turn(action), 1.0, leaving, None, left=True))
            turns = self.replies(view, action) if self.share(here).weight > 0 else []
        if view.turns_left == 1:
            return branches + [Branch(turn, luck, here, None, left=True) for luck, turn in turns]
        return branches + [Branch(turn, luck, here, view.after_turn(turn)) for luck, turn in turns]

    def chance(self, view: View, branch: Branch) -> float:
        """The chance of a branch, given all that was said."""
        return branch.luck * self.share(branch.standing).weight / self.share(Standing(view.questions)).weight

    def replies(self, view: View, attribute: int) -> list[tuple[float, Turn]]:
        """Each reply to a question, of a customer who stays, with its chance."""
        key = view.stated_ids, view.answer_ids, attribute
        if key not in self._replies:
            stated = stated_value(view, attribute)
            repeated = [(1.0, Turn(attribute, stated))]
            self._replies[key] = list(self._answers(view, attribute)) if stated is None else repeated
        return self._replies[key]

    def _answers(self, view: View, attribute: int) -> Iterator[tuple[float, Turn]]:
        catalog, noise = self.catalog, self.population.noise
        goals, belief = posterior_of(view, noise)
        offset, size = catalog.offsets[attribute], catalog.sizes[attribute]
        hit, miss = answer_chances(size, noise)
        truth = catalog.combinations[goals, attribute] - offset
        unmentioned = [a for a in open_indices(view) if a != attribute]
        for chance, added in _additions(self.population.volunteer, unmentioned):
            if added is None:
                table = np.bincount(truth, belief, size)[None]
            else:
                cells = (catalog.combinations[goals, added] - catalog.offsets[added]) * size + truth
                table = np.bincount(cells, belief, catalog.sizes[added] * size).reshape(-1, size)
            heard = chance * (hit * table + miss * (table.sum(axis=1, keepdims=True) - table))
            for row, chances in enumerate(heard.tolist()):
                volunteered = None if added is None else catalog.offsets[added] + row
                for value, probability in enumerate(chances):
                    if probability > 0:
                        yield probability, Turn(attribute, offset + value, volunteered)


def chance_of_success(view: View, action: int | None, noise: float) -> float:
    """The chance that an action recommends the right item, given all that was said."""
    offered = view.catalog.offered(action)
    return 0.0 if offered is None else posterior_of(view, noise).chance_of(offered)


def _additions(chance: float, attributes: Sequence[int]) -> list[tuple[float, int | None]]:
    """Which of `attributes` a customer adds unprompted (None for none), with its chance."""
    if not attributes:
        return [(1.0, None)]
    options = [(1 - chance, None), *((chance / len(attributes), a) for a in attributes)]
    return [option for option in options if option[0] > 0]


@lru_cache(maxsize=8)
def _openings(catalog: Catalog, extra: float) -> list[tuple[float, ValueIds]]:
    openings = []
    for chance, second in _additions(extra, range(1, len(catalog.attributes))):
        columns = [0] if second is None else [0, second]
        said, owner = np.unique(catalog.combinations[:, columns], axis=0, return_inverse=True)
        masses = np.bincount(owner.ravel(), catalog.prior).tolist()
        openings += [
            (chance * mass, tuple(ids)) for ids, mass in zip(said.tolist(), masses, strict=True) if mass
        ]
    return openings
