"""Fitting the portable network to the solver's action values. Importing this module loads torch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.utils import update_learning_rate
from torch import Tensor
from torch.nn.functional import mse_loss, smooth_l1_loss

from garden_gym._envs import ACTIONS
from garden_gym._io.shops import MOST_VALUES
from garden_gym.agents._portable import Inputs, from_observations, inputs_of  # type: ignore[import-not-found]

from .lessons import Lesson
from .settings import Settings

TEMPERATURE = 0.03
"""The regret that lowers a move's score by 1."""
_FIT = 0.1


def imitate(model: Any, settings: Settings, go_on: Callable[[], bool], lessons: Sequence[Lesson]) -> None:
    """Each situation that is drawn counts as a step. `go_on` is asked between updates."""
    *inputs, values = map(torch.as_tensor, map(np.concatenate, zip(*map(_prepared, lessons), strict=True)))
    policy, size = model.policy, settings.batch_size or 1
    while model.num_timesteps < settings.steps and go_on():
        rows = torch.randint(len(values), (size,))
        *moves, value = policy.features_extractor.score(Inputs(*(part[rows] for part in inputs)))
        update_learning_rate(policy.optimizer, model.lr_schedule(1 - model.num_timesteps / settings.steps))
        policy.optimizer.zero_grad()
        _loss(torch.cat(moves, dim=1), value[:, 0], values[rows]).backward()  # type: ignore[no-untyped-call]
        policy.optimizer.step()
        model.num_timesteps += size


def _prepared(lesson: Lesson) -> tuple[Any, ...]:
    """The network's inputs, and last the values of the moves that it scores."""
    inputs, values = inputs_of(from_observations(lesson.observations)), lesson.values.astype(np.float32)
    offers = np.take_along_axis(values[:, ACTIONS.recommendations], inputs.shortlist, axis=1)
    padded = np.pad(inputs.values, ((0, 0), (0, 0), (0, MOST_VALUES - inputs.values.shape[2]), (0, 0)))
    return *inputs._replace(values=padded), np.column_stack(
        [values[:, ACTIONS.demands], offers, values[:, ACTIONS.hand_over]]
    )


def _loss(scores: Tensor, value: Tensor, values: Tensor) -> Tensor:
    """Choosing as the solver does, and knowing how much worse each other move is, which teaches more."""
    allowed, best = values.isfinite(), values.amax(dim=1)
    wanted = (values - best[:, None]) / TEMPERATURE
    choosing = -(wanted.softmax(dim=1) * scores.where(allowed, -1e4).log_softmax(dim=1)).sum(dim=1).mean()
    gaps = scores - scores.gather(1, wanted.argmax(dim=1, keepdim=True))
    return choosing + _FIT * smooth_l1_loss(gaps[allowed], wanted[allowed]) + mse_loss(value, best)
