"""What can be had without learning, and with each customer's type known."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from garden_gym import Catalog, Customer, Population, Solver
from garden_gym._solver import Menu, Types, bands, budget_of_each, shared_solver, with_types
from garden_gym.agents import Fixed

_MAX_SOLVED_TYPES = 200
_BANDS = 6


@dataclass(frozen=True, kw_only=True)
class Ceiling:
    """An expected satisfaction over the whole population. `method` is exact, sampled or bounded.

    Where it is only bounded, `value` is None and it lies between `bounds`.
    """

    value: float | None
    bounds: tuple[float, float] | None
    method: str

    @classmethod
    def between(cls, low: float, high: float, *, exact: bool) -> Ceiling:
        """From a solver's bounds."""
        return cls(value=low if exact else None, bounds=(low, high), method="exact" if exact else "bounded")


def configuration_menu(catalog: Catalog, population: Population, max_turns: int, budget: int) -> Menu:
    """The ten configurations, as `Fixed` weighs them."""
    return Fixed(catalog=catalog, population=population, max_turns=max_turns, budget=budget)._menu


def ceilings(catalog: Catalog, population: Population, max_turns: int, budget: int) -> dict[str, Ceiling]:
    """The best of the ten configurations and the best of all policies, with and without the type."""
    types, menu = Types.of(population, max_turns), configuration_menu(catalog, population, max_turns, budget)
    solver = shared_solver(catalog, population, max_turns, budget)
    method = "exact" if menu.exact else "sampled"
    known = menu.values_by_type(types).max(axis=0) @ types.weight
    return {
        "configuration": Ceiling(value=float(menu.values(types).max()), bounds=None, method=method),
        "configuration_type_known": Ceiling(value=float(known), bounds=None, method=method),
        "optimum": Ceiling.between(*solver.bounds, exact=solver.exact),
        "optimum_type_known": type_known(solver, types),
    }


def type_known(whole: Solver, types: Types) -> Ceiling:
    """Solves each type; with very many, the hardest and the easiest of each band."""
    groups = list(np.flatnonzero(types.weight)[:, None])
    if len(groups) > _MAX_SOLVED_TYPES:
        traits = (
            bands(trait, types.weight, _BANDS)
            for trait in (types.patience.astype(np.float64), types.cost, types.cares)
        )
        groups = [np.flatnonzero(np.all(cell, axis=0)) for cell in itertools.product(*traits)]
    ends = [
        (
            float(types.weight[group].sum()),
            _customer(types.patience[group].min(), types.cost[group].max(), types.cares[group].max()),
            _customer(types.patience[group].max(), types.cost[group].min(), types.cares[group].min()),
        )
        for group in groups
        if len(group)
    ]
    solved = dict.fromkeys((kind for _, *pair in ends for kind in pair), (0.0, 0.0))
    budget = budget_of_each(whole.budget, len(solved))
    for kind in solved:
        solved[kind] = with_types(whole, [kind], (), budget).bounds
    low = sum(weight * solved[hardest][0] for weight, hardest, _ in ends)
    high = sum(weight * solved[easiest][1] for weight, _, easiest in ends)
    exact = low == high
    return Ceiling.between(low if exact else min(max(low, whole.bounds[0]), high), high, exact=exact)


def _customer(patience: int, cost: float, cares: float) -> Customer:
    return Customer(patience=int(patience), question_cost=float(cost), cares=bool(cares))
