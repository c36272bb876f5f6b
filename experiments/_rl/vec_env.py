"""Stable-Baselines3's `VecEnv` over the batched environment. Importing this module loads torch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvObs, VecEnvStepReturn

from garden_gym import InputError

_OUTCOME = ("success", "question_cost", "untold", "left")


class ShopVecEnv(VecEnv):
    """Adapts a batched shop with same-step autoreset, which may be inside vector wrappers."""

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        assert envs.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
        self._envs = envs
        self._shop: Any = envs.unwrapped
        self._actions: NDArray[Any] = np.empty(0)
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Seed the next reset. Unlike seed + i for env i, neighbouring seeds share no customers."""
        self._seeds = [seed] * self.num_envs
        return self._seeds

    def reset(self) -> VecEnvObs:
        """Greet new customers, using up the pending seed and options."""
        seed, options = self._seeds[0], self._options
        if all(own == options[0] for own in options):
            observations, info = self._envs.reset(seed=seed, options=options[0])
        else:
            self._envs.reset()  # A partial reset needs dialogues under way in the other lanes.
            for lane, own in enumerate(options):
                chosen = np.arange(self.num_envs) == lane
                observations, info = self._envs.reset(seed=seed, options={**own, "reset_mask": chosen})
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = _listed(info, info["action_mask"])
        return observations  # type: ignore[no-any-return]

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, over, _, info = self._envs.step(self._actions)
        last = info.get("final_info", info)  # Where nothing ended, it holds what `info` does.
        infos = _listed(last, last["action_mask"])
        for lane in over.nonzero()[0].tolist():
            infos[lane]["terminal_observation"] = info["final_obs"][lane]
        return observations, rewards.astype(np.float32), over, infos

    def close(self) -> None:
        self._envs.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """An attribute of the batched environment, once for each index."""
        owner = self if attr_name in ("observation_space", "action_space") else self._shop
        return [getattr(owner, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise InputError(f"the batched environment's {attr_name} is fixed: build another one")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Only `action_masks` can be called env by env."""
        if method_name != "action_masks":
            raise AttributeError(f"the batched environment has no method {method_name!r} for single envs")
        masks = self._shop.action_masks(*args, **kwargs)
        return list(masks if indices is None else masks[list(self._get_indices(indices))])

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _listed(info: dict[str, Any], masks: NDArray[Any]) -> list[dict[str, Any]]:
    return [
        {
            "action_mask": mask,
            "success": success,
            "question_cost": cost,
            "untold": untold,
            "left": left,
            "TimeLimit.truncated": False,
        }
        for mask, success, cost, untold, left in zip(
            masks, *(info[key].tolist() for key in _OUTCOME), strict=True
        )
    ]
