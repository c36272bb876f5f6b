"""What the optimal agent for one population loses with another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from garden_gym import Population
from garden_gym._core import Caller, first_view
from garden_gym._solver import BudgetExceeded, tree_of
from garden_gym.agents import Optimal

from ..._evaluate import EPISODES_BEYOND_BUDGET, Evaluation, Player
from ..._shop import Shop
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


def planned_satisfaction(
    lineup: Lineup, assumed: Population, populations: Sequence[Population]
) -> list[Score]:
    """How the optimal agent for `assumed` does with each population.

    `evaluate` would also solve each population again, for every assumption.
    """
    agent, shop = Optimal(assumed, budget=lineup.budget), lineup.assumed
    solved = agent.solver(first_view(shop.catalog, shop.max_turns, assumed.rules)).exact
    caller, scores = Caller(agent, "optimal"), list[Score]()
    for population in populations:
        met = shop._replace(population=population)
        exact = _summed(met, caller, lineup.budget) if solved else None
        if exact is not None:
            scores.append(("exact", Estimate(exact, None)))
            continue
        played = Player(caller).run(met.env(), lineup.episodes or EPISODES_BEYOND_BUDGET, lineup.seed)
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


def _summed(shop: Shop, caller: Caller, budget: int) -> float | None:
    try:
        walk = tree_of(*shop).walk(caller, budget)
    except BudgetExceeded:
        return None
    return sum(e.chance * e.satisfaction for e in walk.endings)
