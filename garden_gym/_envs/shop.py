"""GardenShop-v0."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any, SupportsIndex, cast

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from .._core import (
    Customer,
    Dialogue,
    Outcome,
    Turn,
    View,
    action_mask,
    observation_space,
    satisfaction,
    turn_limit,
)
from .._io.shops import CatalogSource, PopulationSource, load_catalog, load_population
from .._support import Floats, InputError, Mask, Observation, unknown_name
from .arrivals import DRAWS_PER_ARRIVAL, ArrivalTable
from .picture import draw_transcript
from .reset_options import Fixed, read_options

Info = dict[str, Any]
Step = tuple[Observation, float, bool, bool, Info]
_Start = tuple[int, list[int], tuple[int, ...], list[int], Observation, Mask]
"""How a dialogue begins: the goal, its values, the opening, each attribute's status, observation and mask."""

_OPEN, _ASKED, _STATED = range(3)
_CACHE_BYTES = 32_000_000
_BLOCK_DRAWS = 32_768
_NO_OUTCOME: Info = {
    "action_mask": None,
    "success": False,
    "question_cost": 0.0,
    "untold": False,
    "left": False,
}


class GardenShopEnv(gym.Env[Observation, SupportsIndex]):
    """A shop assistant serves one simulated customer with a hidden goal and hidden traits.

    Actions, `Discrete(A + 1 + N)`: ask about one of A attributes, tell the plan, or recommend one
    of N items, which ends the dialogue. The customer leaves at a question beyond their patience, and
    if turn `max_turns` (default 2A + 4) is not a recommendation. Every ending is `terminated`.

    Observation, a float32 `Box` of 3V + 3 for V values: those stated in the opening, those
    volunteered later, how often each was an answer, then questions asked, told, and turns taken.

    Reward: 0 until the last step, which pays the satisfaction:
    right item - question cost × questions - 0.3 × (cares and was not told) - 0.5 × left.

    Info, always with the same keys: `action_mask`, and the itemized outcome `success`,
    `question_cost`, `untold` and `left`, which stay False or 0 before the last step.

    `reset(options=...)` can fix `customer` (a `Customer` or a dict of its traits), `goal` (an item's
    name or index, or its values) and `opening` (the attributes that it names).

    With one seed, the n-th customer and the luck of their k-th answer are the same for every agent.
    """

    metadata: dict[str, Any] = {"render_modes": ["ansi", "human", "rgb_array"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        catalog: CatalogSource = "garden",
        population: PopulationSource = "realistic",
        *,
        max_turns: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode is not None and render_mode not in self.metadata["render_modes"]:
            raise unknown_name("render mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.catalog = load_catalog(catalog)
        self.population = load_population(population)
        self.max_turns = turn_limit(self.catalog, max_turns)
        self.action_space = gym.spaces.Discrete(self.catalog.n_actions)
        self.observation_space = cast(
            "gym.Space[Observation]", observation_space(self.catalog, self.max_turns)
        )

        self._arrival_table = ArrivalTable(self.catalog, self.population)
        self._tell = self.catalog.tell_action
        self._size = self.catalog.n_values
        self._n_actions = self.catalog.n_actions
        self._offers: list[int] = [-1] * (self._tell + 1) + self.catalog.combination_of.tolist()
        self._masks: dict[tuple[int, ...], Mask] = {}
        self._starts: dict[int, _Start] = {}
        self._max_masks = 1 + _CACHE_BYTES // (self.catalog.n_actions + 256)
        self._max_starts = 1 + _CACHE_BYTES // (12 * self._size + 1_000)
        self._queue: Iterator[tuple[int, int, int]] = iter(())
        self._block = 1
        self._luck: Floats = np.empty((0, 0))
        self._history: list[tuple[int | None, int | None, int | None]] = []
        self._opening: tuple[int, ...] = ()
        self._over = True
        self._lines_shown = self._questions = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        """Greet the next customer."""
        fixed = read_options(self.catalog, options) if options else None
        if seed is not None:
            self.reseed(seed)
        key, kind, self._row = next(self._queue, None) or self._refill()
        self._customer: Customer = self.population.types[kind]
        if fixed is not None:
            key = self._override(fixed, key)
        start = self._starts.get(key) or self._new_start(key)
        self._goal, self._values, opening, status, observation, mask = start
        self._stated = self._opening = opening
        self._status, self._observation, self._mask = status.copy(), observation.copy(), mask
        self._history = []
        self._questions = 0
        self._told = self._over = False
        if self.render_mode == "human":
            self._lines_shown = 0
            self.render()
        info = _NO_OUTCOME.copy()
        info["action_mask"] = mask.copy()
        return observation.copy(), info

    def step(self, action: SupportsIndex) -> Step:
        """Take one turn. Masked actions are legal; those out of range raise."""
        if self._over:
            raise ResetNeeded("no dialogue is under way: call reset() first")
        try:
            index = operator.index(action)
        except TypeError:
            index = -1
        tell, observation = self._tell, self._observation
        if tell < index < self._n_actions:
            self._history.append((index, None, None))
            return self._finish(self._offers[index] == self._goal, False)
        if 0 <= index < tell:
            observation[-3] = self._questions = questions = self._questions + 1
            patience = self._customer.patience
            if patience is not None and questions > patience:
                self._history.append((index, None, None))
                return self._finish(False, True)
            self._answer(index)
        elif index == tell:
            observation[-2], self._told = 1.0, True
            self._history.append((index, None, None))
        else:
            last = self._n_actions - 1
            raise InputError(f"an action is a whole number from 0 to {last}, not {action!r:.80}")
        return self._go_on()

    def reseed(self, seed: int) -> None:
        """Make the next `reset()` act as `reset(seed=seed)` would."""
        super().reset(seed=seed)
        self._queue, self._block = iter(()), 1

    def skip_turn(self) -> Step:
        """Spend a turn on nothing, as an unreadable message does."""
        if self._over:
            raise ResetNeeded("no dialogue is under way: call reset() first")
        self._history.append((None, None, None))
        return self._go_on()

    def action_masks(self) -> Mask:
        """1 for each action that can help."""
        self._check_started()
        mask = self._mask.copy()
        mask[self._tell] = not self._told
        return mask

    def view(self) -> View:
        """The current observation, as a policy reads it."""
        self._check_started()
        answers = tuple(sorted([answer for _, answer, _ in self._history if answer is not None]))
        volunteered = tuple(sorted(self._stated[len(self._opening) :]))
        turns = len(self._history)
        return View(
            self.catalog,
            self.max_turns,
            self._opening,
            volunteered,
            answers,
            self._questions,
            self._told,
            turns,
        )

    def dialogue(self) -> Dialogue:
        """The dialogue so far. Only a finished one has its goal, customer, outcome and rating."""
        self._check_started()
        turns = tuple([Turn(*turn) for turn in self._history])
        if not self._over:
            return Dialogue(
                catalog=self.catalog, max_turns=self.max_turns, opening_ids=self._opening, turns=turns
            )
        success, question_cost, untold, left = self._ending
        outcome = Outcome(success=success, question_cost=question_cost, untold=untold, left=left)
        return Dialogue(
            catalog=self.catalog,
            max_turns=self.max_turns,
            opening_ids=self._opening,
            turns=turns,
            goal=self._goal,
            customer=self._customer,
            outcome=outcome,
            rating=outcome.satisfaction,
        )

    def render(self) -> str | NDArray[np.uint8] | None:
        """The dialogue in plain English: as text, printed as it unfolds, or as a picture."""
        if self.render_mode is None:
            return None
        transcript = self.dialogue().transcript()
        if self.render_mode == "ansi":
            return transcript
        lines = transcript.splitlines()
        if self.render_mode == "rgb_array":
            return draw_transcript(lines)
        for line in lines[self._lines_shown :]:
            print(line)
        self._lines_shown = len(lines)
        return None

    def _check_started(self) -> None:
        if not self._opening:
            raise ResetNeeded("no dialogue has started: call reset() first")

    def _refill(self) -> tuple[int, int, int]:
        # A customer owns one row of draws, so neither the agent nor the block size changes who comes.
        # Blocks start small to keep reset(seed=...) cheap.
        width = DRAWS_PER_ARRIVAL + 2 * self.max_turns
        self._luck = self.np_random.random((self._block, width))
        goal, kind, second = self._arrival_table.draw(self._luck)
        keys = goal * self._tell + second
        self._queue = iter(list(zip(keys.tolist(), kind.tolist(), range(self._block), strict=True)))
        self._block = min(4 * self._block, _BLOCK_DRAWS // width)
        return next(self._queue)

    def _override(self, fixed: Fixed, key: int) -> int:
        goal, second = divmod(key, self._tell)
        self._customer = fixed.customer or self._customer
        goal = goal if fixed.goal is None else fixed.goal
        return goal * self._tell + (second if fixed.second is None else fixed.second)

    def _new_start(self, key: int) -> _Start:
        """`key` is goal × attributes + the opening's second attribute (0 for none)."""
        goal, second = divmod(key, self._tell)
        values = self.catalog.combinations[goal].tolist()
        opening = (values[0], values[second]) if second else (values[0],)
        status, observation = [_OPEN] * self._tell, np.zeros(3 * self._size + 3, dtype=np.float32)
        status[0] = status[second] = _STATED
        observation[opening[0]] = observation[opening[-1]] = 1.0
        if len(self._starts) >= self._max_starts:
            self._starts.clear()
        start = self._starts[key] = goal, values, opening, status, observation, self._mask_for(opening)
        return start

    def _mask_for(self, stated: tuple[int, ...]) -> Mask:
        mask = self._masks.get(stated)
        if mask is None:
            if len(self._masks) >= self._max_masks:
                self._masks.clear()
                self._starts.clear()  # They would keep the old masks alive.
            mask = self._masks[stated] = action_mask(self.catalog, stated, told=False)
        return mask

    def _answer(self, attribute: int) -> None:
        answer, volunteered, status = self._values[attribute], None, self._status
        repeated = status[attribute] != _OPEN
        if status[attribute] != _STATED:
            status[attribute] = _ASKED
            population = self.population
            column = DRAWS_PER_ARRIVAL + 2 * self._questions - 2
            # A draw below a chance is uniform again once divided by it, and so also picks the value.
            draw = self._luck.item(self._row, column)
            if draw < population.noise and (size := self.catalog.sizes[attribute]) > 1:
                wrong = self.catalog.offsets[attribute] + int(draw / population.noise * (size - 1))
                answer = wrong + (wrong >= answer)
            draw = self._luck.item(self._row, column + 1)
            if draw < population.volunteer and _OPEN in status:
                volunteered = self._volunteer(draw / population.volunteer)
        column = 2 * self._size + answer
        self._observation[column] = self._observation.item(column) + 1.0 if repeated else 1.0
        self._history.append((attribute, answer, volunteered))

    def _volunteer(self, draw: float) -> int:
        unmentioned = [a for a, status in enumerate(self._status) if status == _OPEN]
        attribute = unmentioned[int(draw * len(unmentioned))]
        value = self._values[attribute]
        self._status[attribute] = _STATED
        self._observation[self._size + value] = 1.0
        self._stated = (*self._stated, value)
        self._mask = self._mask_for(self._stated)
        return value

    def _go_on(self) -> Step:
        turns = len(self._history)
        if turns == self.max_turns:
            return self._finish(False, True)
        self._observation[-1] = turns
        info = _NO_OUTCOME.copy()
        mask = info["action_mask"] = self._mask.copy()
        if self._told:
            mask[self._tell] = 0
        if self.render_mode == "human":
            self.render()
        return self._observation.copy(), 0.0, False, False, info

    def _finish(self, success: bool, left: bool) -> Step:
        self._observation[-1] = len(self._history)
        mask, customer = self._mask.copy(), self._customer
        if self._told:
            mask[self._tell] = 0
        cost, untold = customer.question_cost * self._questions, customer.cares and not self._told
        self._ending, self._over = (success, cost, untold, left), True
        if self.render_mode == "human":
            self.render()
        info = {
            "action_mask": mask,
            "success": success,
            "question_cost": cost,
            "untold": untold,
            "left": left,
        }
        # The last observation can be given away: reset makes another.
        return self._observation, satisfaction(success, cost, untold, left), True, False, info
