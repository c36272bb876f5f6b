"""GardenShop-v0 as a native vector environment."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from ..._core import observation_space, turn_limit
from ..._io.shops import CatalogSource, PopulationSource, load_catalog, load_population
from ..._support import Bools, Floats, InputError, Ints, Mask, Observation, check_count, unknown_name
from ..reset_options import read_options
from .dialogues import ComputedDialogues, Dialogues, Endings
from .draws import Queues
from .tables import TabulatedDialogues, fits_in_tables

Info = dict[str, Any]

MAX_BATCH_BYTES = 4_000_000_000
"""Of one step's observations and masks."""


class GardenShopVectorEnv(VectorEnv[Observation, ArrayLike, NDArray[Any]]):
    """`num_envs` shops that step together, with the rules, spaces and info keys of `GardenShopEnv`.

    `autoreset_mode` is Gymnasium's enum, its value or its name:

    - next step (default): the step after an ending ignores its action and greets the next customer.
    - same step: an ending returns the next opening, and puts its own in `final_obs` and `final_info`.
    - disabled: greet the next customers with `reset(options={"reset_mask": terminated})`.

    The other reset options fix the customer, goal or opening of the dialogues that this call starts.

    With one seed, the n-th customer of each shop is the same for every agent, autoreset mode and
    `num_envs`. They are not the customers that `GardenShopEnv` draws from that seed.
    """

    metadata: dict[str, Any] = {"render_modes": [], "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        catalog: CatalogSource = "garden",
        population: PopulationSource = "realistic",
        *,
        max_turns: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
    ) -> None:
        if render_mode is not None:
            raise InputError(
                'the batched environment does not render: pass vectorization_mode="sync" to make_vec'
            )
        self.num_envs = check_count("num_envs", num_envs, 1)
        self.autoreset_mode = _autoreset_mode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.catalog = load_catalog(catalog)
        self.population = load_population(population)
        self.max_turns = turn_limit(self.catalog, max_turns)
        space = observation_space(self.catalog, self.max_turns)
        most = MAX_BATCH_BYTES // (space.low.nbytes + self.catalog.n_actions)
        if self.num_envs > most:
            raise InputError(
                f"a step of {self.num_envs:,} envs would return more than {MAX_BATCH_BYTES / 1e9:g} GB: "
                f"use at most {most:,} with this catalog, or merge its equal rows"
            )
        self.single_observation_space = space
        self.single_action_space = spaces.Discrete(self.catalog.n_actions)
        self.observation_space = batch_space(space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

        self._queues = Queues(self.catalog, self.population, self.num_envs)
        shop = self.catalog, self.population, self.max_turns
        engine = TabulatedDialogues if fits_in_tables(*shop) else ComputedDialogues
        self._dialogues: Dialogues = engine(*shop, self.num_envs)
        self._everywhere = np.ones(self.num_envs, dtype=np.bool_)
        self._ended: Ints = np.empty(0, dtype=np.int64)
        self._started = False

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        """Greet the next customer in every shop, or in those of `options["reset_mask"]`."""
        options = dict(options or {})
        chosen = self._chosen(options.pop("reset_mask", None))
        fixed = read_options(self.catalog, options)
        lanes = chosen.nonzero()[0]
        self._seed(seed, lanes)
        opening, kind = self._queues.draw(lanes)
        attributes = self.catalog.tell_action
        if fixed.goal is not None:
            opening = fixed.goal * attributes + opening % attributes
        if fixed.second is not None:
            opening += fixed.second - opening % attributes
        self._dialogues.start(lanes, opening, kind, fixed.customer)
        self._ended, self._started = self._ended[~chosen[self._ended]], True
        return self._dialogues.observations(), self._info(None, chosen)

    def step(self, actions: ArrayLike) -> tuple[Observation, Floats, Bools, Bools, Info]:
        """Take one turn in every shop. Masked actions are legal; those out of range raise."""
        self._check_started()
        dialogues, checked, ended = self._dialogues, self._checked(actions), self._ended
        if len(ended) and self.autoreset_mode is AutoresetMode.DISABLED:
            raise ResetNeeded(
                f'the dialogue of env {ended[0]} is over: call reset(options={{"reset_mask": terminated}})'
            )
        checked[ended] = dialogues.idle
        endings = dialogues.take_turn(checked, self.np_random)
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            info = self._start_again_at_once(endings)
        else:
            self._start(ended)
            self._ended = endings.over.nonzero()[0]
            info = self._info(endings, self._everywhere)
        truncated = np.zeros(self.num_envs, dtype=np.bool_)
        return dialogues.observations(), endings.reward, endings.over, truncated, info

    def action_masks(self) -> Mask:
        """One row a shop: 1 for each action that can help."""
        self._check_started()
        return self._dialogues.masks()

    def _start(self, lanes: Ints) -> None:
        if len(lanes):
            self._dialogues.start(lanes, *self._queues.draw(lanes))

    def _start_again_at_once(self, endings: Endings) -> Info:
        lanes = endings.over.nonzero()[0]
        if not len(lanes):
            return self._info(None, self._everywhere)
        # An array of objects, as in Gymnasium's own vector envs, lets wrappers replace a row.
        final_obs = np.full(self.num_envs, None, dtype=object)
        final_obs[lanes] = np.fromiter(self._dialogues.observations()[lanes], dtype=object, count=len(lanes))
        final = {
            "final_obs": final_obs,
            "_final_obs": endings.over.copy(),
            "final_info": self._info(endings, endings.over),
            "_final_info": endings.over.copy(),
        }
        self._start(lanes)
        return self._info(None, self._everywhere) | final

    def _info(self, endings: Endings | None, present: Bools) -> Info:
        size = self.num_envs
        return {
            "action_mask": self._dialogues.masks(),
            "_action_mask": present.copy(),
            "success": endings.success if endings else np.zeros(size, dtype=np.bool_),
            "_success": present.copy(),
            "question_cost": endings.question_cost if endings else np.zeros(size),
            "_question_cost": present.copy(),
            "untold": endings.untold if endings else np.zeros(size, dtype=np.bool_),
            "_untold": present.copy(),
            "left": endings.left if endings else np.zeros(size, dtype=np.bool_),
            "_left": present.copy(),
        }

    def _seed(self, seed: int | Sequence[int | None] | None, lanes: Ints) -> None:
        own: dict[int, int] = {}
        if isinstance(seed, Sequence | np.ndarray):
            if len(seed) != self.num_envs:
                raise InputError(
                    f"give one seed, or one for each of {self.num_envs:,} envs, not {len(seed):,}"
                )
            own = {lane: check_count("seed", seed[lane]) for lane in lanes.tolist() if seed[lane] is not None}
            seed = next(iter(own.values()), None)
        if seed is not None:
            super().reset(seed=check_count("seed", seed))
            self._dialogues.forget_luck()
        if not self._started or (seed is not None and not own):
            self._queues.seed(lanes, self.np_random.bit_generator.random_raw(self.num_envs)[lanes])
        if own:
            keys = [np.random.PCG64(value).random_raw() for value in own.values()]
            self._queues.seed(np.array(list(own)), np.array(keys, dtype=np.uint64))

    def _chosen(self, reset_mask: ArrayLike | None) -> Bools:
        if reset_mask is None:
            return self._everywhere
        chosen = np.asarray(reset_mask)
        if chosen.dtype != np.bool_ or chosen.shape != (self.num_envs,):
            raise InputError(
                f"reset_mask must hold {self.num_envs:,} booleans, not {chosen.dtype} of {chosen.shape}"
            )
        if not chosen.all():
            self._check_started()
        return chosen

    def _checked(self, actions: ArrayLike) -> Ints:
        try:
            given = np.asarray(actions)
        except ValueError:
            given = np.asarray(actions, dtype=object)
        if given.dtype.kind not in "iu" or given.shape != (self.num_envs,):
            raise InputError(
                f"actions must be {self.num_envs:,} whole numbers, not {given.dtype} of shape {given.shape}"
            )
        checked = given.astype(np.int64)
        worst = checked.view(np.uint64).argmax()  # Negative numbers are the highest of all, seen so.
        if not 0 <= checked[worst] < self.catalog.n_actions:
            last = self.catalog.n_actions - 1
            raise InputError(
                f"an action is a whole number from 0 to {last}, not {given[worst]} (env {worst})"
            )
        return checked

    def _check_started(self) -> None:
        if not self._started:
            raise ResetNeeded("no dialogue has started: call reset() first")


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    for known in AutoresetMode:
        if mode is known or str(mode).replace("_", "").replace("-", "").lower() == known.value.lower():
            return known
    raise unknown_name("autoreset mode", mode, [known.value for known in AutoresetMode])
