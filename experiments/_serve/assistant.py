"""A person is the assistant. The simulated customer is played again from the visit's seed at each move."""

from __future__ import annotations

import itertools
import threading
from dataclasses import replace

from garden_gym import Dialogue, InputError, View
from garden_gym._core import LEAVE_COST, UNTOLD_COST, shelf_items, word_on
from garden_gym._solver import shared_solver

from .._evaluate import explain
from .._shop import Shop
from .customer import Form
from .study import MAX_ROUNDS
from .visit import Visit

PERSON = "person"
"""The agent's name in the logs of this role, as in those of `play`."""

_NEAREST, _FOUND = 6, 20


class AssistantRole:
    """Compiles the step and solves the shop at once, so that no visitor waits for that."""

    leave_cost, untold_cost, max_rounds = LEAVE_COST, UNTOLD_COST, MAX_ROUNDS

    def __init__(self, shop: Shop) -> None:
        self._env, self._solver = shop.env(), shared_solver(*shop)
        self._playing, self._judging = threading.Lock(), threading.Lock()
        explain(self._play(0, [shop.catalog.actions.hand_over]), population=self._solver)

    def begin(self, seed: int) -> Visit:
        """A new visit."""
        return Visit(stage="move", dialogue=self._play(seed, []), seed=seed)

    def advance(self, visit: Visit, form: Form) -> Visit:
        """The visit after a form."""
        if visit.stage != "move":
            return visit.at("done")
        text, view = form.get("action", ""), visit.dialogue.views()[-1]
        if not (text.isdecimal() and len(text) < 10 and int(text) < view.n_actions):
            raise InputError("Choose one of the buttons.")
        earlier = [turn.action for turn in visit.dialogue.turns if turn.action is not None]
        dialogue = self._play(visit.seed, [*earlier, int(text)])
        if not dialogue.finished:
            return replace(visit, dialogue=dialogue)
        with self._judging:
            review = tuple(explain(dialogue, population=self._solver))
        return replace(visit, stage="review", dialogue=dialogue, review=review)

    def items(self, view: View, search: str) -> list[int]:
        """The first items with every word of the search, or else those nearest to what was said."""
        if not (words := search.casefold().split()[:10]):
            return list(shelf_items(view, _NEAREST))
        texts = (" ".join([item.name, *item.values]).casefold() for item in view.catalog.items)
        found = (index for index, text in enumerate(texts) if all(word in text for word in words))
        return list(itertools.islice(found, _FOUND))

    def word(self, view: View) -> list[int | None]:
        """What the customer has said of each attribute."""
        return [word_on(view, attribute) for attribute in view.catalog.actions.asks]

    def _play(self, seed: int, actions: list[int]) -> Dialogue:
        with self._playing:
            self._env.reset(seed=seed)
            for action in actions:
                self._env.step(action)
            return self._env.dialogue()
