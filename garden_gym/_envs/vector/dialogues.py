"""Many dialogues at once, one in each lane, for a shop of any size."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._core import Catalog, Customer, Population, satisfaction
from ..._support import Bools, Floats, Ints, Mask, Observation
from .turns import NONE, Counters, addition, answer, settle

_TABLE_BYTES = 16_000_000


class Endings(NamedTuple):
    """What a turn settled in each lane. All is False or 0 where the dialogue goes on."""

    over: Bools
    reward: Floats
    success: Bools
    question_cost: Floats
    untold: Bools
    left: Bools


class Dialogues(ABC):
    """One dialogue a lane. Nothing here grows with the number of steps.

    `idle` is one more action, for a lane that is about to start again: it settles nothing.
    """

    def __init__(self, catalog: Catalog, population: Population, max_turns: int, lanes: int) -> None:
        self.idle = catalog.n_actions
        self._catalog, self._population, self._max_turns = catalog, population, max_turns
        self._tell = tell = catalog.tell_action
        # By action: its move, and the combination that it offers.
        self._moves = np.concatenate([np.arange(tell + 1), np.full(len(catalog), tell + 1), [tell + 2]])
        self._offers = np.concatenate([np.full(tell + 1, NONE), catalog.combination_of, [NONE]])
        self._types = self._traits(population.types)
        self._cost = np.zeros(lanes)

    @abstractmethod
    def start(self, lanes: Ints, opening: Ints, kind: Ints, customer: Customer | None = None) -> None:
        """Greet customers from `Queues` in these lanes. `customer` takes the place of their types."""

    @abstractmethod
    def take_turn(self, actions: Ints, random: np.random.Generator) -> Endings:
        """Play one action in every lane."""

    @abstractmethod
    def observations(self) -> Observation:
        """A fresh array of each lane's observation."""

    @abstractmethod
    def masks(self) -> Mask:
        """A fresh array of each lane's action mask."""

    def forget_luck(self) -> None:  # noqa: B027
        """Drop any random numbers that were drawn ahead."""

    def _traits(self, customers: Sequence[Customer]) -> tuple[Ints, Bools, Floats]:
        most = self._max_turns
        return (
            np.array([most if c.patience is None else min(c.patience, most) for c in customers]),
            np.array([c.cares for c in customers]),
            np.array([c.question_cost for c in customers]),
        )


class ComputedDialogues(Dialogues):
    """Works out each turn as it comes."""

    def __init__(self, catalog: Catalog, population: Population, max_turns: int, lanes: int) -> None:
        super().__init__(catalog, population, max_turns, lanes)
        patience, questions, turns = np.zeros((3, lanes), dtype=np.int64)
        self._counters = Counters(patience, np.zeros(lanes, dtype=np.bool_), questions, turns)
        self._observations = np.zeros((lanes, 3 * catalog.n_values + 3), dtype=np.float32)
        self._goal = np.zeros(lanes, dtype=np.int64)
        self._masks = np.zeros((lanes, catalog.n_actions), dtype=np.int8)
        self._unmentioned = np.zeros((lanes, self._tell), dtype=np.bool_)
        self._item_values = catalog.combinations.astype(np.int16)[catalog.combination_of].T.copy()
        self._attribute_of = np.array(catalog.attribute_of)
        fits = catalog.n_values * catalog.n_actions <= _TABLE_BYTES
        self._mask_table = self._statement_masks(np.arange(catalog.n_values)) if fits else None

    def start(self, lanes: Ints, opening: Ints, kind: Ints, customer: Customer | None = None) -> None:
        traits = [trait[kind] for trait in self._types] if customer is None else self._traits([customer])
        counters, (goal, second) = self._counters, np.divmod(opening, self._tell)
        counters.patience[lanes], counters.wants_telling[lanes], self._cost[lanes] = traits
        counters.questions[lanes] = counters.turns[lanes] = self._observations[lanes] = 0
        self._goal[lanes], self._masks[lanes], self._unmentioned[lanes] = goal, 1, True
        self._state(lanes, np.zeros_like(second), 0)
        self._state(lanes[second > 0], second[second > 0], 0)

    def take_turn(self, actions: Ints, random: np.random.Generator) -> Endings:
        moves = self._moves.take(actions)
        self._counters, answered, over, untold, left = settle(
            self._counters, moves, self._tell, self._max_turns
        )
        told = (moves == self._tell).nonzero()[0]
        self._observations[told, -2], self._masks[told, self._tell] = 1, 0
        self._reply(answered.nonzero()[0], moves[answered], random)
        success = self._offers.take(actions) == self._goal
        cost = self._cost * (self._counters.questions * over)
        return Endings(over, rewards(success, cost, untold, left), success, cost, untold, left)

    def observations(self) -> Observation:
        observations = self._observations.copy()
        observations[:, -3], observations[:, -1] = self._counters.questions, self._counters.turns
        return observations

    def masks(self) -> Mask:
        return self._masks.copy()

    def _reply(self, lanes: Ints, attributes: Ints, random: np.random.Generator) -> None:
        catalog, population = self._catalog, self._population
        # What was stated is masked. It is repeated truthfully, and nothing is added.
        luck = np.where(self._masks[lanes, attributes], random.random((2, len(lanes))), 1.0)
        answers = answer(catalog, self._goal[lanes], attributes, luck[0], population.noise)
        self._observations[lanes, 2 * catalog.n_values + answers] += 1
        self._unmentioned[lanes, attributes] = False
        added = addition(self._unmentioned[lanes], luck[1], population.volunteer)
        self._state(lanes[added != NONE], added[added != NONE], catalog.n_values)

    def _state(self, lanes: Ints, attributes: Ints, first_column: int) -> None:
        """The customers say these attributes unprompted."""
        values, table = self._catalog.combinations[self._goal[lanes], attributes], self._mask_table
        self._observations[lanes, first_column + values] = 1
        self._unmentioned[lanes, attributes] = False
        self._masks[lanes] &= self._statement_masks(values) if table is None else table.take(values, 0)

    def _statement_masks(self, values: Ints) -> Mask:
        attributes = self._attribute_of[values]
        masks = np.ones((len(values), self._catalog.n_actions), dtype=np.int8)
        masks[np.arange(len(values)), attributes] = 0
        masks[:, self._tell + 1 :] = self._item_values[attributes] == values.astype(np.int16)[:, None]
        return masks


def rewards(success: Bools, question_cost: Floats, untold: Bools, left: Bools) -> Floats:
    """`satisfaction`, which is plain arithmetic, of arrays."""
    return satisfaction(success, question_cost, untold, left)  # type: ignore[arg-type, return-value]
