"""A Stable-Baselines3 model as an agent."""

from __future__ import annotations

import inspect
import os
import pickle
import sys
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from garden_gym import Catalog, InputError, View, load_catalog
from garden_gym._calling import describe_exception
from garden_gym._errors import require
from garden_gym._files import StrPath
from garden_gym._labels import label_of
from garden_gym._reading import CatalogSource
from garden_gym._rules import turn_limit
from garden_gym._view import observation_space
from garden_gym.wrappers._belief import BeliefEncoder

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm

_CELLS_PER_BATCH = 4_000_000
_STATISTICS_FILE = "vecnormalize.pkl"


class SB3Agent:
    """The greedy policy of any SB3 or sb3-contrib model. `path` is its file, or the model itself.

    Loading a file runs the pickled code in it: load only models that you trust.

    The model may have been trained on the plain observation, `BeliefObservation` or `MaskedObservation`.
    One trained behind `VecNormalize` needs its statistics beside it, in `vecnormalize.pkl`. The agent
    is pure, and so evaluated exactly, unless the policy is recurrent.
    """

    def __init__(
        self,
        path: StrPath | BaseAlgorithm,
        *,
        catalog: CatalogSource = "garden",
        max_turns: int | None = None,
    ) -> None:
        self.catalog = load_catalog(catalog)
        self.max_turns = turn_limit(self.catalog, max_turns)
        if isinstance(path, str | os.PathLike):
            file = _model_file(path)
            name, (self._policy, self._normalizer) = str(file), _load(file)
        else:
            name, self._policy, self._normalizer = "the model", path.policy, path.get_vec_normalize_env()
        space = self._policy.observation_space
        self._in_dict = isinstance(space, spaces.Dict) and set(space) == {"action_mask", "observation"}
        inner = space["observation"] if self._in_dict else space
        self._belief = _check_shop(name, inner, self._policy.action_space, self.catalog, self.max_turns)
        self._maskable = "action_masks" in inspect.signature(self._policy.predict).parameters
        self._memory: object = None
        self.pure = not hasattr(self._policy, "lstm_actor")
        if not self.pure:
            self.act_batch = None  # type: ignore[assignment, method-assign]

    def reset(self) -> None:
        """Clear a recurrent policy's memory."""
        self._memory = None

    def act(self, view: View) -> int:
        """The model's likeliest or most valuable action."""
        return self._predict([view])[0]

    def act_batch(self, views: Sequence[View]) -> list[int]:
        """The same for many views at once."""
        size = 1 + _CELLS_PER_BATCH // (self.catalog.n_actions + 3 * self.catalog.n_values)
        return [
            action for at in range(0, len(views), size) for action in self._predict(views[at : at + size])
        ]

    def _predict(self, views: Sequence[View]) -> list[int]:
        if views[0].catalog != self.catalog:
            raise InputError(f"this model is for {self.catalog!r}, but the view is of {views[0].catalog!r}")
        observations: Any = np.stack([view.to_observation() for view in views])
        masks = np.stack([view.action_mask() for view in views]) if self._maskable or self._in_dict else None
        if self._belief is not None:
            observations = self._belief(observations)
        if self._in_dict:
            observations = {"action_mask": masks, "observation": observations}
        if self._normalizer is not None:
            observations = self._normalizer.normalize_obs(observations)
        options = {"action_masks": masks} if self._maskable else {}
        actions, self._memory = self._policy.predict(
            observations, self._memory, deterministic=True, **options
        )
        return [int(action) for action in actions]


def _model_file(path: StrPath) -> Path:
    given = Path(path).expanduser()
    file = next((f for f in (given, given / "model.zip", Path(f"{given}.zip")) if f.is_file()), None)
    if file is None or not os.fspath(path):
        raise InputError(
            f"there is no model file {os.fspath(path)!r}: make one with garden-gym train --out DIR"
        )
    if not zipfile.is_zipfile(file):
        raise InputError(f"{file} is not a Stable-Baselines3 model: it is no zip file, or was cut short")
    return file


def _load(file: Path) -> tuple[Any, Any]:
    """The policy alone, which needs no algorithm and no replay buffer, and its `VecNormalize` if any."""
    saving, torch = require("stable_baselines3.common.save_util", "rl"), require("torch", "rl")
    require("sb3_contrib", "rl")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # The model may name classes in the user's own modules.
    try:
        # Schedules are often pickled functions, which another version of Python cannot read.
        unused = dict.fromkeys(["learning_rate", "lr_schedule", "clip_range", "exploration_schedule"])
        with file.open("rb") as stream, warnings.catch_warnings():
            warnings.filterwarnings("error", "Could not deserialize object policy_")  # SB3 would go on.
            data, weights, _ = saving.load_from_zip_file(stream, custom_objects=unused, device="cpu")
        if not data or "policy_class" not in data or "policy" not in weights:
            raise ValueError("it holds no policy")
        kind, options = data["policy_class"], dict(data["policy_kwargs"])
        if {"lr_schedule", "args"} & set(inspect.signature(kind).parameters):  # ARS's policies take none.
            options["lr_schedule"] = lambda _: 0.0
        with torch.random.fork_rng(devices=[]):
            policy = kind(data["observation_space"], data["action_space"], **options)
        policy.load_state_dict(weights["policy"])
    except Exception as error:
        raise InputError(f"{file} could not be read as an SB3 model: {describe_exception(error)}") from error
    return policy, _statistics(file, data)


def _statistics(file: Path, data: dict[str, Any]) -> Any:
    """The model's `VecNormalize`, if the last observation that SB3 stored gives one away."""
    raw, seen = data.get("_last_original_obs"), data.get("_last_obs")
    if isinstance(raw, dict) and isinstance(seen, dict):
        raw, seen = raw.get("observation"), seen.get("observation")
    # Our observations are never negative and end in whole counts, which centring and scaling spoil.
    if raw is None or seen is None or (seen.min() >= 0 and (seen[..., -3:] % 1 == 0).all()):
        return None
    beside = file.with_name(_STATISTICS_FILE)
    if not beside.is_file():
        raise InputError(
            f'{file} was trained behind VecNormalize: save its statistics, with env.save("{beside}")'
        )
    try:
        return pickle.loads(beside.read_bytes())
    except Exception as error:
        raise InputError(f"{beside} could not be read: {describe_exception(error)}") from error


def _check_shop(
    name: str, space: spaces.Space[Any], actions: spaces.Space[Any], catalog: Catalog, max_turns: int
) -> BeliefEncoder | None:
    """Refuse a model of another shop. Returns the encoder of a model that observes the belief."""
    label = label_of(space)
    fix = "give the --catalog, --attributes and --merge that it was trained with"
    if label and label["fingerprint"] != catalog.fingerprint:
        raise InputError(
            f"{name} was trained on another catalog ({label['catalog']!r}, fingerprint "
            f"{label['fingerprint']}), not on {catalog.name!r} ({catalog.fingerprint}): {fix}"
        )
    belief = BeliefEncoder(catalog, max_turns, label["belief_noise"]) if "belief_noise" in label else None
    expected = observation_space(catalog, max_turns) if belief is None else belief.space
    if (
        not isinstance(space, spaces.Box)
        or space.shape != expected.shape
        or actions != spaces.Discrete(catalog.n_actions)
    ):
        raise InputError(
            f"{name} was trained on another catalog or behind another wrapper: its actions are {actions} "
            f"and its observations {space.shape}, where {catalog.name!r} has "
            f"Discrete({catalog.n_actions}) and {expected.shape}; {fix}"
        )
    if not (np.array_equal(space.low, expected.low) and np.array_equal(space.high[-2], 1)):
        raise InputError(
            f"{name} was trained behind a wrapper that rescales observations: write an agent that applies it"
        )
    if (trained := int(space.high[-1])) != max_turns:
        raise InputError(
            f"{name} was trained with {trained} turns, not {max_turns}: give --max-turns {trained}"
        )
    return belief
