"""One point of a learning curve, at a cost that stays small beside the training."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from garden_gym import GardenShopVectorEnv, View
from garden_gym._core import Caller
from garden_gym._solver import BudgetExceeded, tree_of
from garden_gym._support import Floats
from garden_gym.agents import SB3Agent

from .._evaluate import exact_result, measure_walk
from .runs import CurvePoint, TrainingRun
from .settings import cells_per_step

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm

FIGURES = "satisfaction", "regret", "success", "questions"

_EPISODES = 5_000
_SAMPLED_CELLS = 30_000_000
_WALKED_CELLS = 500_000_000
_EARLY_BUDGET_SHARE = 0.2


def measure(model: BaseAlgorithm, run: TrainingRun, budget: int) -> CurvePoint:
    """The greedy policy's figures. Young policies have huge trees, so only the last gets all the budget."""
    agent, best = (
        SB3Agent(model, catalog=run.catalog, population=run.population, max_turns=run.max_turns),
        run.optimum_bounds[1],
    )
    share = 1 if model.num_timesteps >= run.settings.steps else _EARLY_BUDGET_SHARE
    nodes = int(share * min(budget, _WALKED_CELLS // cells_per_step(run.catalog, run.population.rules)))
    try:
        walk = tree_of(run.catalog, run.population, run.max_turns).walk(Caller(agent), nodes)
    except BudgetExceeded:
        exact, (satisfaction, success, questions) = False, _sample(agent, run).tolist()
    else:
        result = exact_result("", *measure_walk(walk, Caller(agent)), best)
        exact, satisfaction, success, questions = True, result.satisfaction, result.success, result.questions
    return CurvePoint(
        steps=model.num_timesteps,
        satisfaction=satisfaction,
        regret=best - satisfaction,
        regret_against="upper bound" if run.optimum is None else "optimum",
        success=success,
        questions=questions,
        method="exact" if exact else "sampled",
    )


def measure_mean(model: BaseAlgorithm, runs: Sequence[TrainingRun], budget: int) -> CurvePoint:
    """The mean of the figures in several shops."""
    points = [measure(model, run, budget) for run in runs]
    means: dict[str, Any] = {name: fmean(getattr(point, name) for point in points) for name in FIGURES}
    return CurvePoint(
        steps=model.num_timesteps,
        regret_against="upper bound" if any(run.optimum is None for run in runs) else "optimum",
        method="exact" if all(point.method == "exact" for point in points) else "sampled",
        **means,
    )


def _sample(agent: SB3Agent, run: TrainingRun) -> Floats:
    """Mean satisfaction, success and questions, over the same customers at every checkpoint."""
    episodes = min(_EPISODES, 1 + _SAMPLED_CELLS // cells_per_step(run.catalog, run.population.rules))
    envs = GardenShopVectorEnv(episodes, run.catalog, run.population, max_turns=run.max_turns)
    observations, _ = envs.reset(seed=run.settings.seed + 2**32)  # No run trains on this seed.
    going, sums = np.ones(episodes, dtype=np.bool_), np.zeros(3)
    actions = np.zeros(episodes, dtype=np.int64)
    while going.any():
        rows = observations[going]
        distinct = {row.tobytes(): row for row in rows}
        views = [
            View.from_observation(row, run.catalog, max_turns=run.max_turns, rules=envs.rules)
            for row in distinct.values()
        ]
        chosen = dict(zip(distinct, agent.act_batch(views), strict=True))
        actions[going] = [chosen[row.tobytes()] for row in rows]
        sums[2] += np.isin(actions[going], run.catalog.actions.asks).sum()
        observations, rewards, over, _, info = envs.step(actions)
        sums[:2] += [column[going & over].sum() for column in (rewards, info["success"])]
        going &= ~over
    return sums / episodes
