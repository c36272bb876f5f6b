"""The planner's menu: the optimal policy for each thing that it may come to know about a customer."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from garden_gym import Catalog, Customer, Policy, Population
from garden_gym._solver import (
    Menu,
    MixedPlan,
    Profile,
    Types,
    bands,
    budget_of_each,
    shared_solver,
    solve_plan,
)
from garden_gym._support import Bools

from .configurations import configuration_menu

MAX_PATIENCE_BANDS = 5
MAX_COST_BANDS = 4


@lru_cache(maxsize=4)
def plan_menu(catalog: Catalog, population: Population, max_turns: int, budget: int) -> Menu:
    """A plan for each of the population's `segments`, then the ten configurations.

    Under v1 the plans share one search, and there are none if that passes the budget.
    It depends on its arguments alone, never on the customers met so far.
    """
    ten = configuration_menu(catalog, population, max_turns, budget)
    parts, weights = dict(segments(catalog, population, max_turns)), np.array(population.weights)
    entries: list[tuple[str, Policy, Profile]] = []
    if population.rules == "v0":
        each = budget_of_each(budget, len(parts))
        for name, members in parts.items():
            part = replace(population, types=_chosen(population, members), weights=weights[members].tolist())
            entries.append((name, *solve_plan(catalog, part, max_turns, each)))
    elif (whole := shared_solver(catalog, population, max_turns, budget)).exact:
        types = Types.of(population, max_turns)
        for name, members in parts.items():
            plan = MixedPlan(whole, types._replace(weight=weights * members).by_patience(ten.depth))
            entries.append((name, plan, plan.profile()))
    entries += zip(ten.names, ten.policies, ten.profiles, strict=True)
    names, policies, profiles = zip(*entries, strict=True)
    return Menu(names, policies, profiles, ten.depth, population.warn)


def segments(catalog: Catalog, population: Population, max_turns: int) -> Iterator[tuple[str, Bools]]:
    """The types within each range of patience, for each question cost and for all costs together.

    Those who care are told apart unless telling is free, as it is under v0 while turns are not scarce.
    """
    types, v0 = Types.of(population, max_turns), population.rules == "v0"
    present = types.weight > 0
    patience = bands(types.patience.astype(np.float64), types.weight, MAX_PATIENCE_BANDS)
    costs: list[Bools] = [present, *bands(types.cost, types.weight, MAX_COST_BANDS)]
    scarce = max_turns - 2 < min(int(types.patience[present].max()), len(catalog.attributes))
    cares: list[Bools] = [present, *(bands(types.cares, types.weight, 2) if scarce or not v0 else [])]
    ranges = itertools.combinations_with_replacement(range(len(patience)), 2)
    seen = set()
    for (first, last), cost, care in itertools.product(ranges, costs, cares):
        members = np.any(patience[first : last + 1], axis=0) & cost & care
        if members.any() and members.tobytes() not in seen:
            seen.add(members.tobytes())
            yield f"plan {len(seen)}: {_describe(_chosen(population, members))}", members


def _chosen(population: Population, members: Bools) -> list[Customer]:
    return list(itertools.compress(population.types, members))


def _describe(types: list[Customer]) -> str:
    def span(values: list[float]) -> str:
        return f"{min(values):g}" if min(values) == max(values) else f"{min(values):g} to {max(values):g}"

    patience = span([np.inf if kind.patience is None else kind.patience for kind in types])
    return f"patience {patience}, cost {span([kind.question_cost for kind in types])}"
