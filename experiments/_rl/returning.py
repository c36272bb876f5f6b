"""The recipe for returning customers: what the learner is shown, and how its curve is measured."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.vector import VectorWrapper

from garden_gym import GardenShopReturningVectorEnv
from garden_gym._envs import visit_outcomes
from garden_gym._solver import Types, shared_solver
from garden_gym.wrappers import VectorMemoryObservation

from .._statistics import estimate
from .._studies import type_known
from .runs import ReturningPoint, ReturningRun, TrainingRun
from .settings import cells_per_step

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm

_STEPS_PER_MEASURED_VISIT, _STEPS_PER_EARLY_VISIT = 8, 200
_MAX_CUSTOMERS = 10_000
_MAX_CELLS = 5_000_000


def returning_run(run: TrainingRun, visits: int, budget: int) -> ReturningRun:
    """The same run with returning customers, whose optimum is only bounded."""
    solver = shared_solver(run.catalog, run.population, run.max_turns, budget)
    known = type_known(solver, Types.of(run.population, run.max_turns)).bounds
    assert known is not None
    bounded = replace(run, optimum=None, optimum_bounds=(solver.bounds[0], known[1]))
    return ReturningRun(**vars(bounded), visits=visits)


class VisitsAsEpisodes(VectorWrapper):
    """Ends the learner's returns with each visit, so that later visits' luck does not blur its credit."""

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        # No learner reads what follows an ending, and each further key would cost it time.
        return observations, rewards, terminated | info["visit_over"], truncated, {"final_obs": observations}


WRAPPERS = VectorMemoryObservation, VisitsAsEpisodes


def measure_returning(model: BaseAlgorithm, run: ReturningRun) -> ReturningPoint:
    """The greedy policy's means for a visit, over whole customers. Only the last point has many of them."""
    finished = model.num_timesteps >= run.settings.steps
    visits = run.settings.steps // (_STEPS_PER_MEASURED_VISIT if finished else _STEPS_PER_EARLY_VISIT)
    most = min(_MAX_CUSTOMERS, _MAX_CELLS // cells_per_step(run.catalog, run.population.rules))
    customers = max(2, min(most, visits // run.visits))
    shop = GardenShopReturningVectorEnv(
        customers, run.catalog, run.population, max_turns=run.max_turns, visits=run.visits
    )
    envs = VectorMemoryObservation(shop)
    observations, info = envs.reset(seed=run.settings.seed + 2**32)  # No run trains on this seed.
    going, sums = np.ones(customers, dtype=np.bool_), np.zeros((3, customers))
    actions = np.zeros(customers, dtype=np.int64)
    while going.any():
        masks = {"action_masks": info["action_mask"][going]} if run.settings.algo == "maskable-ppo" else {}
        actions[going] = model.predict(observations[going], deterministic=True, **masks)[0]
        observations, rewards, over, _, info = envs.step(actions)
        asked = np.isin(actions, run.catalog.actions.asks)
        sums += going * np.array([rewards, visit_outcomes(shop)["success"], asked])
        going &= ~over
    satisfaction, success, questions = map(estimate, sums / run.visits)
    return ReturningPoint(
        steps=model.num_timesteps,
        satisfaction=satisfaction.mean,
        regret=run.optimum_bounds[1] - satisfaction.mean,
        regret_against="upper bound",
        success=success.mean,
        questions=questions.mean,
        method="sampled",
        margin=satisfaction.margin or 0.0,
        customers=customers,
    )
