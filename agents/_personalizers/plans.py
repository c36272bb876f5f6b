"""The planner's menu: the optimal policy for each thing that it may come to know about a customer."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from garden_gym import Catalog, Customer, Policy, Population
from garden_gym._solver import Menu, Profile, Types, bands, budget_of_each, solve_plan
from garden_gym._support import Bools

from .configurations import configuration_menu

MAX_PATIENCE_BANDS = 5
MAX_COST_BANDS = 4


@lru_cache(maxsize=4)
def plan_menu(catalog: Catalog, population: Population, max_turns: int, budget: int) -> Menu:
    """A plan for each of the population's `segments`, then the ten configurations.

    It depends on its arguments alone, never on the customers met so far.
    """
    parts = dict(segments(catalog, population, max_turns))
    each = budget_of_each(budget, len(parts))
    entries: list[tuple[str, Policy, Profile]] = [
        (name, *solve_plan(catalog, part, max_turns, each)) for name, part in parts.items()
    ]
    ten = configuration_menu(catalog, population, max_turns, budget)
    entries += zip(ten.names, ten.policies, ten.profiles, strict=True)
    names, policies, profiles = zip(*entries, strict=True)
    return Menu(names, policies, profiles, ten.depth)


def segments(catalog: Catalog, population: Population, max_turns: int) -> Iterator[tuple[str, Population]]:
    """The population within each range of patience, for each question cost and for all costs together.

    Telling is free unless turns are scarce, and only then are those who care told apart.
    """
    types = Types.of(population, max_turns)
    present = types.weight > 0
    patience = bands(types.patience.astype(np.float64), types.weight, MAX_PATIENCE_BANDS)
    costs: list[Bools] = [present, *bands(types.cost, types.weight, MAX_COST_BANDS)]
    scarce = max_turns - 2 < min(int(types.patience[present].max()), len(catalog.attributes))
    cares: list[Bools] = [present, *(bands(types.cares, types.weight, 2) if scarce else [])]
    seen = set()
    for first, last in itertools.combinations_with_replacement(range(len(patience)), 2):
        for cost, care in itertools.product(costs, cares):
            members = np.flatnonzero(np.any(patience[first : last + 1], axis=0) & cost & care)
            if len(members) and members.tobytes() not in seen:
                seen.add(members.tobytes())
                part = [population.types[member] for member in members.tolist()]
                name = f"plan {len(seen)}: {_describe(part)}"
                yield name, replace(population, types=part, weights=types.weight[members].tolist())


def _describe(types: list[Customer]) -> str:
    def span(values: list[float]) -> str:
        return f"{min(values):g}" if min(values) == max(values) else f"{min(values):g} to {max(values):g}"

    patience = span([np.inf if kind.patience is None else kind.patience for kind in types])
    return f"patience {patience}, cost {span([kind.question_cost for kind in types])}"
