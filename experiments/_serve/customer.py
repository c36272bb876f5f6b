"""A person is the customer: what each of their forms, and each move of the agent, does to the visit."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from garden_gym import InputError, Turn
from garden_gym._core import ValueIds, printable, shelf_items, talk_of, word_on

from .staff import Move
from .study import Study
from .visit import Visit, new_dialogue

Form = Mapping[str, str]


class CustomerRole:
    """The rules do not bind a person: they may talk on after a warning or a refusal."""

    max_comment = 2_000
    ratings = "Very bad", "Bad", "All right", "Good", "Very good"

    def __init__(self, study: Study) -> None:
        self.study, self.catalog = study, study.shop.catalog

    def begin(self, seed: int) -> Visit:
        """A new visit. Its goal card is drawn as a simulated customer's goal is."""
        catalog, rng = self.catalog, np.random.default_rng(seed)
        visit = Visit(stage="wish", dialogue=new_dialogue(self.study.shop), seed=seed)
        if self.study.wish == "own":
            return visit
        goal = int(rng.choice(len(catalog.prior), p=catalog.prior))
        loose = rng.random(len(catalog.attributes)) < talk_of(catalog, self.study.shop.population).indifferent
        wish = np.where(loose, list(map(catalog.any_id, catalog.actions.asks)), catalog.combinations[goal])
        return self._wishing(visit, tuple(wish.tolist()), goal, "card")

    def advance(self, visit: Visit, form: Form) -> Visit:
        """The visit after a form. An `InputError` says to the participant what is missing."""
        if visit.stage in ("wish", "opening") and form.get("do") == "wish" and self.study.wish != "card":
            return self._own_wish(visit, form)
        if visit.stage == "opening":
            opening = (value for a, value in enumerate(visit.wish) if f"say-{a}" in form)
            return visit.at("thinking", opening_ids=tuple(sorted(opening)))
        if visit.stage == "rating":
            return self._rated(visit, form)
        if visit.move is None:
            raise InputError("That is not possible just now.")
        if visit.move.action in self.catalog.actions.demands:
            return _after(visit, self._reply(visit, visit.move, form))
        return self._choice(visit, visit.move, form)

    def moved(self, visit: Visit, move: Move) -> Visit:
        """The visit after the agent's move. If it failed, the customer gets the shelf."""
        actions, view = self.catalog.actions, visit.dialogue.views()[-1]
        action = actions.hand_over if move.action is None else move.action
        visit = visit.at(
            "reply",
            courteous=move.courteous or visit.dialogue.courteous,
            confidence=move.confidence,
            details={"failure": printable(move.failure)} if move.action is None else {},
        )
        if action in actions.demands and view.turns_left == 1:
            return _after(visit, Turn(action, left=True))
        shelf = shelf_items(view, self.study.shop.population.shelf) if action == actions.hand_over else ()
        return replace(visit, move=Turn(action, shelf=shelf))

    def adjustable(self, visit: Visit, move: Turn) -> dict[int, int | None]:
        """The attributes that a reply may correct, each with its answer, or may add, each with None."""
        view = visit.dialogue.views()[-1]
        if move.action == view.tell():
            return {self.catalog.about(value): value for value in view.answer_ids}
        return {a: None for a in self.catalog.actions.asks if a != move.action and word_on(view, a) is None}

    def shown(self, move: Turn) -> tuple[int, ...]:
        """The items that a move puts before the customer."""
        item = self.catalog.actions.item(move.action)
        return move.shelf if item is None else (item,)

    def may_refuse(self, visit: Visit, move: Turn) -> bool:
        """Whether the move is the first offer, with a turn left. A view has room for one refusal only."""
        offer = move.action in self.catalog.actions.recommendations
        return offer and not visit.dialogue.refused and visit.dialogue.views()[-1].turns_left > 1

    def values(self, attribute: int) -> dict[int, str]:
        """An attribute's values by id, in the order of the alphabet, and numbers by size."""
        pairs = enumerate(self.catalog.values[attribute], self.catalog.offsets[attribute])
        return dict(sorted(pairs, key=lambda pair: re.sub(r"\d+", lambda n: n[0].zfill(20), pair[1].lower())))

    def _said(self, attribute: int, text: str | None) -> int:
        if text not in {str(value) for value in (*self.values(attribute), self.catalog.any_id(attribute))}:
            raise InputError(f"Choose an answer about the {self.catalog.attributes[attribute]}.")
        return int(str(text))

    def _own_wish(self, visit: Visit, form: Form) -> Visit:
        catalog = self.catalog
        wish = tuple(self._said(a, form.get(f"value-{a}")) for a in catalog.actions.asks)
        loose = np.array(list(map(catalog.is_any, wish)))
        if loose.all():
            raise InputError("Choose at least one thing that matters to you.")
        fitting = np.flatnonzero(((catalog.combinations == wish) | loose).all(axis=1))
        return self._wishing(visit, wish, int(fitting[0]) if len(fitting) else None, "own")

    def _wishing(self, visit: Visit, wish: ValueIds, goal: int | None, source: str) -> Visit:
        details = {"wish": source, **({"wanted": self.catalog.named(wish)} if goal is None else {})}
        loose = () if goal is None else self.catalog.apart(wish)[1]
        dialogue = replace(visit.dialogue, goal=goal, indifferent_ids=loose, details=details)
        return replace(visit, stage="opening", wish=wish, dialogue=dialogue)

    def _reply(self, visit: Visit, move: Turn, form: Form) -> Turn:
        catalog, action, warned = self.catalog, move.action, "hurry" in form
        assert action is not None
        if form.get("do") == "leave":
            return Turn(action, left=True)
        news = [
            value
            for a, before in self.adjustable(visit, move).items()
            if form.get(f"value-{a}") and (value := self._said(a, form[f"value-{a}"])) != before
        ]
        if action == catalog.actions.tell:
            return Turn(action, corrected=news, warned=warned)
        unsure = form.get("answer") == "unsure"
        answer = None if unsure else self._said(action, form.get("answer"))
        added = news.pop(0) if news else None
        return Turn(action, answer, added, unsure=unsure, corrected=news, warned=warned)

    def _choice(self, visit: Visit, move: Turn, form: Form) -> Visit:
        catalog, shown, choice = self.catalog, self.shown(move), form.get("do", "")
        if choice == "refuse" and self.may_refuse(visit, move):
            return _after(visit.at("reply", confidence=None), move._replace(refused=True))
        names = {"leave": None} | {f"take-{item}": catalog.items[item].name for item in shown}
        if choice not in names:
            raise InputError("Choose one of the buttons.")
        details: dict[str, object] = {"picked": names[choice]}
        if visit.dialogue.goal is None:
            details["right"] = False
        return _after(visit.at("reply", details=details), move)

    def _rated(self, visit: Visit, form: Form) -> Visit:
        comment = "\n".join(map(printable, form.get("comment", "").strip().splitlines()))
        if form.get("rating") not in {str(number) for number, _ in enumerate(self.ratings, 1)}:
            raise InputError("Choose a rating.")
        if len(comment) > self.max_comment:
            raise InputError(f"Your comment is too long: the limit is {self.max_comment:,} characters.")
        return visit.at("done", rating=float(form["rating"]), comment=comment)


def _after(visit: Visit, turn: Turn) -> Visit:
    visit = replace(visit.at("thinking", turns=(*visit.dialogue.turns, turn)), move=None)
    return visit.at("rating") if visit.dialogue.finished else visit
