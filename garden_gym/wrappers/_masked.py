"""The action mask inside the observation, for libraries that look for it there."""

from __future__ import annotations

from typing import Any, SupportsIndex

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from .._support import InputError, Ints, Observation
from ._batched import BatchedObservation, Info, shop_of, single_space

Masked = dict[str, NDArray[Any]]


class MaskedObservation(
    gym.ObservationWrapper[Masked, SupportsIndex, Observation], gym.utils.RecordConstructorArgs
):
    """Observe `{"observation": ..., "action_mask": ...}`. The int8 mask has 1 where an action can help."""

    def __init__(self, env: gym.Env[Observation, SupportsIndex]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        if isinstance(env, VectorEnv):
            raise InputError("wrap a vector environment in VectorMaskedObservation instead")
        super().__init__(env)
        self.observation_space = _masked_space(env, env.observation_space)

    def observation(self, observation: Observation) -> Masked:
        """The observation beside the current mask."""
        return {"action_mask": self.env.get_wrapper_attr("action_masks")(), "observation": observation}


class VectorMaskedObservation(BatchedObservation):
    """`MaskedObservation` for a vector environment, in any autoreset mode."""

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        super().__init__(env, _masked_space(env, single_space(env, "MaskedObservation")))

    def _rewrite(self, observations: Observation, info: Info) -> Masked:
        # After a partial reset, Gymnasium's own vector envs put only the new dialogues in the info.
        masks = info["action_mask"].copy() if info["_action_mask"].all() else self.action_masks()
        return {"action_mask": masks, "observation": observations}

    def _rewrite_final(self, observations: Observation, info: Info, lanes: Ints) -> list[Masked]:
        pairs = zip(info["action_mask"][lanes], observations, strict=True)
        return [{"action_mask": mask, "observation": observation} for mask, observation in pairs]


def _masked_space(env: object, inner: gym.Space[Any]) -> gym.Space[Any]:
    catalog, _, _ = shop_of(env, "MaskedObservation")
    mask = spaces.Box(0, 1, (catalog.n_actions,), dtype=np.int8)
    return spaces.Dict({"action_mask": mask, "observation": inner})
