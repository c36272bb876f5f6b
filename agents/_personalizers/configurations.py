"""The ten configurations: five appetites for questions, with and without a tell."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from garden_gym import Catalog, Policy, Population
from garden_gym._solver import (
    BudgetExceeded,
    Menu,
    Profile,
    Types,
    profiling_tree,
    sampled_profile,
    walked_profile,
)

from .._best_script import best_script
from .._scripted import Direct, Telling
from .._voi import VOI

_TELLS: tuple[Telling, ...] = ("last", "never")
_BUDGET_SHARE = {"v0": 20, "v1": 2}
"""A v1 tree is larger, and its views are far cheaper, since they are walked in batches."""
N_CONFIGURATIONS = 10


def _configurations(
    catalog: Catalog, population: Population, max_turns: int, budget: int
) -> dict[str, Policy]:
    """By the text that `--agent` takes, the keenest first. Under v1 they are the best script and its kin."""
    if population.rules == "v0":
        return {
            **{
                f"voi:threshold={threshold},tell={tell}": VOI(threshold=threshold, tell=tell)
                for threshold in (0.05, 0.1, 0.2, 0.4)
                for tell in _TELLS
            },
            **{f"direct:tell={tell}": Direct(tell=tell) for tell in _TELLS},
        }
    best = best_script(catalog, population, max_turns=max_turns, budget=budget)
    order, longer = best.order(catalog), best.ask
    if order is not None:
        longer = "+".join(f"#{a + 1}" for a in dict.fromkeys([*order, *catalog.actions.asks]))
    tells: tuple[Telling, ...] = ("first", "never") if best.tell == "first" else _TELLS
    scripts = [
        replace(best, ask=longer if questions > best.questions else best.ask, questions=questions, tell=tell)
        for questions in (max(4, best.questions), 3, 2, 1, 0)
        for tell in tells
    ]
    return {script.spec(): script for script in scripts}


@lru_cache(maxsize=4)
def configuration_menu(catalog: Catalog, population: Population, max_turns: int, budget: int) -> Menu:
    """The ten, valued exactly where each one's tree fits in its share of the budget, else by sampling."""
    depth = int(Types.of(population, max_turns).patience.max())
    tree = profiling_tree(catalog, population, max_turns, depth)
    ten, profiles = _configurations(catalog, population, max_turns, budget), list[Profile]()
    # From the smallest tree up: once one does not fit, the others need not be tried.
    for policy in reversed(ten.values()):
        try:
            if profiles and not profiles[-1].exact:
                raise BudgetExceeded
            profiles.append(walked_profile(policy, tree, budget // _BUDGET_SHARE[population.rules]))
        except BudgetExceeded:
            profiles.append(sampled_profile(policy, tree, depth))
    return Menu(list(ten), list(ten.values()), profiles[::-1], depth, population.warn)
