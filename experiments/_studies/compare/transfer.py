"""What the optimal agent for one population loses with another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from garden_gym import GardenShopEnv, Population, View
from garden_gym._core import Caller
from garden_gym._solver import BudgetExceeded, Tree
from garden_gym.agents import Optimal

from ..._evaluate import EPISODES_BEYOND_BUDGET, Evaluation, Player
from ..._statistics import Estimate, Interval, estimate
from ..fixed_agents import Lineup
from ..ranking import order

Score = tuple[Literal["exact", "sampled"], Estimate]


@dataclass(frozen=True, kw_only=True)
class Transfer:
    """The optimal agent for the value `assumed`, with customers who have the value `actual`.

    An `assumed` of None is the unchanged population. `loss` is the distance to the optimum for `actual`
    or, beyond the solver's budget, to its upper bound. `interval` is that of a sampled loss.
    """

    assumed: float | None
    actual: float
    satisfaction: float
    loss: float
    method: Literal["exact", "sampled"]
    interval: Interval | None


def planned_satisfaction(lineup: Lineup, populations: Sequence[Population]) -> list[Score]:
    """How the optimal agent for `lineup.assumed` does with each population.

    `evaluate` would also solve each population again, for every assumption.
    """
    agent = Optimal(lineup.assumed, budget=lineup.budget)
    solved = agent.solver(View(lineup.catalog, lineup.max_turns)).exact
    caller, scores = Caller(agent, "optimal"), list[Score]()
    for population in populations:
        exact = _summed(lineup, caller, population) if solved else None
        if exact is not None:
            scores.append(("exact", Estimate(exact, None)))
            continue
        env = GardenShopEnv(lineup.catalog, population, max_turns=lineup.max_turns)
        played = Player(caller).run(env, lineup.episodes or EPISODES_BEYOND_BUDGET, lineup.seed)
        scores.append(("sampled", estimate([d.outcome.satisfaction for d, _ in played if d.outcome])))
    return scores


def transfer_rows(
    values: Sequence[float], evaluations: Sequence[Evaluation], scores: Sequence[Sequence[Score]]
) -> tuple[Transfer, ...]:
    """The cells, from rows of scores: for the unchanged population, then for each value that was reached."""
    cells = []
    for assumed, row in zip((None, *values), scores, strict=False):
        for actual, evaluation, (method, (mean, interval)) in zip(values, evaluations, row, strict=True):
            assert evaluation.optimum_bounds is not None
            best = evaluation.optimum_bounds[1]
            cells.append(
                Transfer(
                    assumed=assumed,
                    actual=actual,
                    satisfaction=mean,
                    loss=best - mean if order(best, mean) else 0.0,
                    method=method,
                    interval=interval and (best - interval[1], best - interval[0]),
                )
            )
    return tuple(cells)


def _summed(lineup: Lineup, caller: Caller, population: Population) -> float | None:
    try:
        walk = Tree(lineup.catalog, population, lineup.max_turns).walk(caller, lineup.budget)
    except BudgetExceeded:
        return None
    return sum(e.chance * e.satisfaction for e in walk.endings)
