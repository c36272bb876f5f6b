"""The solver's exact action values, in the situations that it meets in a generated shop."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from garden_gym import GardenShopGeneratedVectorEnv, Solver, View, generate_shop
from garden_gym._envs import ACTIONS, N_ACTIONS, framed
from garden_gym._support import Floats, Observation

_STRAYING = 0.04
"""The scale of the noise on the teacher's values, so that it also meets what follows a small mistake."""


class Lesson(NamedTuple):
    """Observations of `GardenShopGenerated-v1`, and their actions' values, which are -inf where masked."""

    observations: Observation
    values: Floats


def lesson_in(shop: int, lanes: int, turns: int) -> Lesson:
    """Of so many turns in each of so many lanes. The shop's seed also fixes its customers."""
    solver, frame, luck = Solver(*generate_shop(shop)), framed(shop), np.random.default_rng(shop)

    @cache
    def appraised(said: bytes) -> Floats:
        view = View.from_observation(np.frombuffer(said, np.float32), solver.catalog, rules="v1")
        values = np.full(N_ACTIONS, -np.inf)
        values[frame.actions] = solver.appraise(view).action_values()
        return values

    envs, parts = GardenShopGeneratedVectorEnv(lanes, [shop], autoreset_mode="SameStep"), []
    observations, info = envs.reset(seed=shop)
    for _ in range(turns):
        values = np.where(
            info["action_mask"], [appraised(row[frame.cells].tobytes()) for row in observations], -np.inf
        )
        parts.append((observations, values))
        noise = luck.gumbel(scale=_STRAYING, size=values.shape)
        noise[:, ACTIONS.recommendations] = noise[
            :, ACTIONS.recommendations[:1]
        ]  # Or offers would win by their number.
        observations, *_, info = envs.step((values + noise).argmax(axis=1))
    return Lesson(*map(np.concatenate, zip(*parts, strict=True)))
