"""The belief over goals as the observation."""

from __future__ import annotations

import math
from typing import Any, SupportsIndex, cast

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from .._arrays import Observation
from .._catalog import Catalog
from .._errors import InputError, check_number
from .._labels import labelled
from .._rules import answer_chances
from .._view import observation_space
from ._batched import BatchedObservation, Info, shop_of, single_space


class BeliefEncoder:
    """Turns a batch of the shop's observations into beliefs. It is `View.belief`, for many at once."""

    def __init__(self, catalog: Catalog, max_turns: int, noise: float) -> None:
        self._catalog = catalog
        high = np.ones(len(catalog.prior) + 2 * catalog.tell_action + 3, dtype=np.float32)
        high[-3] = high[-1] = max_turns
        self.space = labelled(spaces.Box(np.zeros_like(high), high), catalog, max_turns, belief_noise=noise)
        # By value: what an answer adds to the log odds of the goals that agree, or, where it could
        # only be true or only be false, to their rank. Only the goals of the highest rank are kept.
        chances = [answer_chances(catalog.sizes[attribute], noise) for attribute in catalog.attribute_of]
        self._log_odds = np.array(
            [math.log(hit) - math.log(miss) if hit and miss else 0 for hit, miss in chances]
        )
        self._ranks = np.array([bool(hit) - bool(miss) for hit, miss in chances], dtype=np.float64)
        wanted = catalog.prior > 0
        self._log_prior = np.log(np.where(wanted, catalog.prior, 1))
        self._wanted_rank, self._stated_rank = wanted * (max_turns + 1.0), 2 * (max_turns + 1.0)

    def __call__(self, observations: Observation) -> Observation:
        catalog, size = self._catalog, self._catalog.n_values
        stated, answers = (
            observations[:, :size] + observations[:, size : 2 * size],
            observations[:, 2 * size : -3],
        )
        by_value = np.stack([stated * self._stated_rank + answers * self._ranks, answers * self._log_odds])
        ranks, log_odds = np.add.reduce([by_value[:, :, values] for values in catalog.combinations.T])
        ranks += self._wanted_rank
        log_odds = np.where(ranks == ranks.max(axis=1, keepdims=True), log_odds + self._log_prior, -np.inf)
        belief = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
        belief /= belief.sum(axis=1, keepdims=True)
        raised = [np.add.reduceat(part, catalog.offsets, axis=1) > 0 for part in (stated, answers)]
        return np.concatenate([belief, *raised, observations[:, -3:]], axis=1, dtype=np.float32)


class BeliefObservation(
    gym.ObservationWrapper[Observation, SupportsIndex, Observation], gym.utils.RecordConstructorArgs
):
    """Observe the chance of each of `catalog.combinations`, given all that was said.

    After the C chances come A flags for the attributes that were stated, A for those that were
    answered, then questions asked, told, and turns taken. `noise` is the assumed chance of a wrong
    answer: by default the population's, and at 0 the belief is the scripted agents' trusting one.
    """

    def __init__(self, env: gym.Env[Observation, SupportsIndex], *, noise: float | None = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, noise=noise)
        if isinstance(env, VectorEnv):
            raise InputError("wrap a vector environment in VectorBeliefObservation instead")
        super().__init__(env)
        self._encode = _encoder(env, env.observation_space, noise)
        self.observation_space = cast("gym.Space[Observation]", self._encode.space)

    def observation(self, observation: Observation) -> Observation:
        """The belief for one of the shop's observations."""
        belief: Observation = self._encode(observation[None])[0]
        return belief


class VectorBeliefObservation(BatchedObservation):
    """`BeliefObservation` for a vector environment, in any autoreset mode."""

    def __init__(self, env: VectorEnv[Any, Any, Any], *, noise: float | None = None) -> None:
        self._encode = _encoder(env, single_space(env, "BeliefObservation"), noise)
        super().__init__(env, self._encode.space)

    def _rewrite(self, observations: Observation, info: Info) -> Observation:
        return self._encode(observations)

    def _rewrite_final(self, observations: Observation, info: Info, lanes: object) -> Observation:
        return self._encode(observations)


def _encoder(env: object, space: gym.Space[Any], noise: float | None) -> BeliefEncoder:
    catalog, population, max_turns = shop_of(env, "BeliefObservation")
    if space != observation_space(catalog, max_turns):
        raise InputError(
            "BeliefObservation needs the observation of GardenShop-v0: apply it before other wrappers"
        )
    return BeliefEncoder(
        catalog, max_turns, check_number("noise", population.noise if noise is None else noise, 0, 1)
    )
