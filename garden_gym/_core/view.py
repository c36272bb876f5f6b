"""What an agent knows at one turn: the state of a dialogue."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from .._support import Floats, InputError, Mask, Observation, check_count, check_number
from .belief import Posterior, posterior
from .catalog import Catalog, ValueIds
from .layout import layout_of
from .mask import action_mask
from .pickling import Growing
from .turn import Turn
from .wording import action_name

MAX_TURNS = 500


@dataclass(frozen=True, repr=False)
class View(Growing):
    """All that has been said so far. It is hashable, and holds what the observation holds.

    The `*_ids` fields are sorted value ids (see `Catalog`); the properties give the same by name.
    `unanswered` holds the attribute of each question that a real customer could not answer.
    """

    catalog: Catalog
    max_turns: int
    opening_ids: ValueIds = ()
    volunteered_ids: ValueIds = ()
    answer_ids: ValueIds = ()
    questions: int = 0
    told: bool = False
    turns: int = 0
    unanswered: tuple[int, ...] = field(default=(), kw_only=True)

    @classmethod
    def from_names(
        cls,
        catalog: Catalog,
        *,
        opening: Mapping[str, str] | None = None,
        volunteered: Mapping[str, str] | None = None,
        answers: Mapping[str, str | Sequence[str]] | None = None,
        told: bool = False,
        max_turns: int | None = None,
    ) -> View:
        """A view from attribute and value names. An attribute asked twice has a list of answers."""
        opening_ids, volunteered_ids, answer_ids = (
            _value_ids(catalog, said or {}) for said in (opening, volunteered, answers)
        )
        stated = {catalog.attribute_of[value]: value for value in opening_ids + volunteered_ids}
        if len(stated) < len(opening_ids + volunteered_ids):
            raise InputError("a customer states each attribute at most once")
        for value in answer_ids:
            if stated.get(catalog.attribute_of[value], value) != value:
                name = catalog.attributes[catalog.attribute_of[value]]
                raise InputError(
                    f"the answer about {name!r} contradicts what was stated: keep one of the two"
                )
        asked = len(answer_ids)
        limit = turn_limit(catalog, max_turns)
        return cls(catalog, limit, opening_ids, volunteered_ids, answer_ids, asked, told, asked + told)

    @classmethod
    def from_observation(
        cls, observation: ArrayLike, catalog: Catalog, *, max_turns: int | None = None
    ) -> View:
        """The inverse of `to_observation`."""
        numbers, layout = np.asarray(observation, dtype=np.float64), layout_of(catalog)
        if numbers.shape != (layout.size,):
            raise InputError(f"this catalog's observation has shape ({layout.size},), not {numbers.shape}")
        limit = turn_limit(catalog, max_turns)
        if not ((numbers >= 0) & (numbers <= limit) & (numbers == np.rint(numbers))).all():
            raise InputError(f"an observation holds whole numbers from 0 to max_turns ({limit})")
        counts = numbers.astype(np.int64)

        def ids(part: slice) -> ValueIds:
            return tuple(np.arange(part.stop - part.start).repeat(counts[part]).tolist())

        said = ids(layout.opening), ids(layout.volunteered), ids(layout.answers)
        questions, told, turns = counts[layout.counters].tolist()
        return cls(catalog, limit, *said, questions, bool(told), turns)

    def to_observation(self) -> Observation:
        """The environment's observation for this view."""
        layout = layout_of(self.catalog)
        observation = np.zeros(layout.size, dtype=np.float32)
        for part, ids in (
            (layout.opening, self.opening_ids),
            (layout.volunteered, self.volunteered_ids),
            (layout.answers, self.answer_ids),
        ):
            for value in ids:
                observation[part.start + value] += 1
        observation[layout.counters] = self.questions, self.told, self.turns
        return observation

    @property
    def stated_ids(self) -> ValueIds:
        """The ids of all that was said unprompted."""
        if not self.volunteered_ids:
            return self.opening_ids
        return tuple(sorted(self.opening_ids + self.volunteered_ids))

    @property
    def opening(self) -> dict[str, str]:
        """What the customer said first, by attribute."""
        return self.catalog.named(self.opening_ids)

    @property
    def volunteered(self) -> dict[str, str]:
        """What they added later without being asked."""
        return self.catalog.named(self.volunteered_ids)

    @property
    def stated(self) -> dict[str, str]:
        """All that they said unprompted, which is always true."""
        return self.catalog.named(self.stated_ids)

    @property
    def answers(self) -> dict[str, tuple[str, ...]]:
        """Their answers, which may be wrong, in catalog order."""
        catalog, answers = self.catalog, dict[str, tuple[str, ...]]()
        for value in self.answer_ids:
            attribute = catalog.attributes[catalog.attribute_of[value]]
            answers[attribute] = (*answers.get(attribute, ()), catalog.value_names[value])
        return answers

    @property
    def open_attributes(self) -> tuple[str, ...]:
        """The attributes that were neither stated nor asked."""
        return tuple(self.catalog.attributes[a] for a in open_indices(self))

    @property
    def turns_left(self) -> int:
        """Turns that remain, this one included. The last must be a recommendation."""
        return self.max_turns - self.turns

    def ask(self, attribute: str) -> int:
        """The action that asks about an attribute."""
        return self.catalog.attribute_index(attribute)

    def tell(self) -> int:
        """The action that tells the plan."""
        return self.catalog.actions.tell

    def recommend(self, item: str | int | None = None) -> int:
        """The action that recommends an item, by name or index. The default is the likeliest one."""
        catalog = self.catalog
        if item is None:
            return catalog.offer(posterior_of(self).likeliest())
        index = catalog.item_index(item) if isinstance(item, str) else item
        return catalog.actions.recommendations[check_count("an item's index", index, 0, len(catalog) - 1)]

    def action_name(self, action: int | None) -> str:
        """An action in words: "ask color", "tell" or "recommend plum". None is an unreadable turn."""
        return action_name(self.catalog, action)

    def action_mask(self) -> Mask:
        """1 for each action that can help."""
        return action_mask(self.catalog, self.stated_ids, told=self.told)

    def belief(self, *, noise: float = 0.0) -> Floats:
        """The chance of each of `catalog.combinations`. At noise 0 it is the trusting belief."""
        goals, chances = posterior_of(self, check_number("noise", noise, 0, 1))
        belief = np.zeros(len(self.catalog.prior))
        belief[goals] = chances
        return belief

    def after(self, action: int | None, answer: int | None = None, volunteered: int | None = None) -> View:
        """The view one turn later, given the value ids of the reply."""
        kind = self.catalog.actions.kind(action)
        return View(
            self.catalog,
            self.max_turns,
            self.opening_ids,
            self.volunteered_ids if volunteered is None else _with(self.volunteered_ids, volunteered),
            self.answer_ids if answer is None else _with(self.answer_ids, answer),
            self.questions + (kind == "ask"),
            self.told or kind == "tell",
            self.turns + 1,
            unanswered=self.unanswered,
        )

    def after_turn(self, turn: Turn) -> View:
        """The view after a turn of a dialogue."""
        view = self.after(turn.action, turn.answer, turn.volunteered)
        if turn.unsure and turn.action is not None:
            return replace(view, unanswered=_with(self.unanswered, turn.action))
        return view

    def __hash__(self) -> int:
        return hash((self.opening_ids, self.volunteered_ids, self.answer_ids, self.told, self.turns))

    def __repr__(self) -> str:
        return (
            f"View(opening={self.opening}, volunteered={self.volunteered}, answers={self.answers}, "
            f"questions={self.questions}, told={self.told}, turns={self.turns})"
        )


def turn_limit(catalog: Catalog, max_turns: int | None) -> int:
    """`max_turns`, checked, or the catalog's default."""
    if max_turns is None:
        return 2 * len(catalog.attributes) + 4
    return check_count("max_turns", max_turns, 1, MAX_TURNS)


def posterior_of(view: View, noise: float = 0.0) -> Posterior:
    """The belief over the goals that are still possible."""
    return posterior(view.catalog, view.stated_ids, view.answer_ids, noise)


def open_indices(view: View) -> list[int]:
    """The positions of the attributes that were neither stated nor asked."""
    attribute_of = view.catalog.attribute_of
    seen = {attribute_of[v] for v in view.opening_ids + view.volunteered_ids + view.answer_ids}
    return [a for a in view.catalog.actions.asks if a not in seen and a not in view.unanswered]


def stated_value(view: View, attribute: int) -> int | None:
    """The value id that the customer stated for an attribute, if any."""
    attribute_of = view.catalog.attribute_of
    return next((v for v in view.opening_ids + view.volunteered_ids if attribute_of[v] == attribute), None)


def _with(ids: ValueIds, value: int) -> ValueIds:
    return tuple(sorted((*ids, value)))


def _value_ids(catalog: Catalog, said: Mapping[str, str | Sequence[str]]) -> ValueIds:
    return tuple(
        sorted(
            catalog.value_id(attribute, value)
            for attribute, values in said.items()
            for value in (values if isinstance(values, list | tuple) else [str(values)])
        )
    )
