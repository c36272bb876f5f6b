"""The belief over goals as the observation."""

from __future__ import annotations

from typing import Any, SupportsIndex, cast

import gymnasium as gym
from gymnasium.vector import VectorEnv

from .._core import BeliefEncoder, label_of, observation_space
from .._support import InputError, Observation, check_number
from ._batched import BatchedObservation, Info, shop_of, single_space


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
    if "visits" in label_of(space):
        raise InputError(
            "BeliefObservation cannot wrap GardenShopReturning: use the belief of env.unwrapped.view()"
        )
    if space != observation_space(catalog, max_turns):
        raise InputError(
            "BeliefObservation needs the observation of GardenShop-v0: apply it before other wrappers"
        )
    return BeliefEncoder(
        catalog, max_turns, check_number("noise", population.noise if noise is None else noise, 0, 1)
    )
