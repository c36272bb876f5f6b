"""What an agent knows at one turn, and the policy that acts on it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from .._support import Floats, InputError, Mask, Observation, check_count, check_number
from .belief import Posterior, posterior
from .catalog import Catalog
from .labels import labelled
from .rules import ValueIds, action_mask, turn_limit


@dataclass(frozen=True, slots=True, repr=False)
class View:
    """All that has been said so far. It is hashable, and holds what the observation holds.

    The `*_ids` fields are sorted value ids (see `Catalog`); the properties give the same by name.
    """

    catalog: Catalog
    max_turns: int
    opening_ids: ValueIds = ()
    volunteered_ids: ValueIds = ()
    answer_ids: ValueIds = ()
    questions: int = 0
    told: bool = False
    turns: int = 0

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
        numbers = np.asarray(observation, dtype=np.float64)
        size = catalog.n_values
        if numbers.shape != (3 * size + 3,):
            raise InputError(f"this catalog's observation has shape ({3 * size + 3},), not {numbers.shape}")
        limit = turn_limit(catalog, max_turns)
        if not ((numbers >= 0) & (numbers <= limit) & (numbers == np.rint(numbers))).all():
            raise InputError(f"an observation holds whole numbers from 0 to max_turns ({limit})")
        counts = numbers.astype(np.int64)
        opening, volunteered, answers = (
            tuple(np.repeat(np.arange(size), part).tolist()) for part in counts[:-3].reshape(3, size)
        )
        questions, told, turns = counts[-3:].tolist()
        return cls(catalog, limit, opening, volunteered, answers, questions, bool(told), turns)

    def to_observation(self) -> Observation:
        """The environment's observation for this view."""
        size = self.catalog.n_values
        observation = np.zeros(3 * size + 3, dtype=np.float32)
        for part, ids in enumerate((self.opening_ids, self.volunteered_ids, self.answer_ids)):
            for value in ids:
                observation[part * size + value] += 1
        observation[-3:] = self.questions, self.told, self.turns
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
        return self._named(self.opening_ids)

    @property
    def volunteered(self) -> dict[str, str]:
        """What they added later without being asked."""
        return self._named(self.volunteered_ids)

    @property
    def stated(self) -> dict[str, str]:
        """All that they said unprompted, which is always true."""
        return self._named(self.stated_ids)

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
        return self.catalog.tell_action

    def recommend(self, item: str | int | None = None) -> int:
        """The action that recommends an item, by name or index. The default is the likeliest one."""
        if item is None:
            index = int(self.catalog.first_item[posterior_of(self).likeliest()])
        elif isinstance(item, str):
            index = self.catalog.item_index(item)
        else:
            index = check_count("an item's index", item, 0, len(self.catalog) - 1)
        return self.catalog.tell_action + 1 + index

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
        tell = self.catalog.tell_action
        return View(
            self.catalog,
            self.max_turns,
            self.opening_ids,
            self.volunteered_ids if volunteered is None else _with(self.volunteered_ids, volunteered),
            self.answer_ids if answer is None else _with(self.answer_ids, answer),
            self.questions + (action is not None and action < tell),
            self.told or action == tell,
            self.turns + 1,
        )

    def _named(self, ids: ValueIds) -> dict[str, str]:
        catalog = self.catalog
        return {catalog.attributes[catalog.attribute_of[v]]: catalog.value_names[v] for v in ids}

    def __hash__(self) -> int:
        return hash((self.opening_ids, self.volunteered_ids, self.answer_ids, self.told, self.turns))

    def __repr__(self) -> str:
        return (
            f"View(opening={self.opening}, volunteered={self.volunteered}, answers={self.answers}, "
            f"questions={self.questions}, told={self.told}, turns={self.turns})"
        )


class Policy(Protocol):
    """Anything with `act(view) -> int`. No base class is needed.

    These members are optional:

    - `pure = True` promises that the action depends on the view alone, which allows exact figures.
    - `reset()` is called before each sampled dialogue, and `seed(seed)` once before sampling.
    - `confidence(view)` is the chance of success that the agent claims when it recommends.
    - `act_batch(views)` gives a pure policy's actions for many views at once.
    - `courteous = True` adds courtesy words to its transcripts.
    """

    def act(self, view: View, /) -> int:
        """The action to take."""


def observation_space(catalog: Catalog, max_turns: int) -> spaces.Box:
    """The space of `View.to_observation`, labelled with its shop."""
    high = np.ones(3 * catalog.n_values + 3, dtype=np.float32)
    high[2 * catalog.n_values :] = max_turns
    high[-2] = 1
    return labelled(spaces.Box(np.zeros_like(high), high, dtype=np.float32), catalog, max_turns)


def posterior_of(view: View, noise: float = 0.0) -> Posterior:
    """The belief over the goals that are still possible."""
    return posterior(view.catalog, view.stated_ids, view.answer_ids, noise)


def open_indices(view: View) -> list[int]:
    """The positions of the attributes that were neither stated nor asked."""
    attribute_of = view.catalog.attribute_of
    seen = {attribute_of[v] for v in view.opening_ids + view.volunteered_ids + view.answer_ids}
    return [a for a in range(view.catalog.tell_action) if a not in seen]


def stated_value(view: View, attribute: int) -> int | None:
    """The value id that the customer stated for an attribute, if any."""
    attribute_of = view.catalog.attribute_of
    return next((v for v in view.opening_ids + view.volunteered_ids if attribute_of[v] == attribute), None)


def action_name(catalog: Catalog, action: int | None) -> str:
    """An action in words."""
    if action is None:
        return "unreadable"
    action = check_count("an action", action, 0, catalog.n_actions - 1)
    if action < catalog.tell_action:
        return f"ask {catalog.attributes[action]}"
    if action == catalog.tell_action:
        return "tell"
    return f"recommend {catalog.items[action - catalog.tell_action - 1].name}"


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
