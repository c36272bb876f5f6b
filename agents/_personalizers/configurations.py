"""The ten configurations: five appetites for questions, with and without a tell."""

from __future__ import annotations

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

from .._scripted import Direct, Telling
from .._voi import VOI

_TELLS: tuple[Telling, ...] = ("last", "never")
_BUDGET_SHARE = 20

CONFIGURATIONS: dict[str, Policy] = {
    **{
        f"voi:threshold={threshold},tell={tell}": VOI(threshold=threshold, tell=tell)
        for threshold in (0.05, 0.1, 0.2, 0.4)
        for tell in _TELLS
    },
    **{f"direct:tell={tell}": Direct(tell=tell) for tell in _TELLS},
}
"""By the text that `--agent` takes."""


@lru_cache(maxsize=4)
def configuration_menu(catalog: Catalog, population: Population, max_turns: int, budget: int) -> Menu:
    """The ten, valued exactly where each one's tree fits in a twentieth of the budget, else by sampling."""
    depth = int(Types.of(population, max_turns).patience.max())
    tree = profiling_tree(catalog, population, max_turns, depth)
    profiles: list[Profile] = []
    # From the smallest tree up: once one does not fit, the others need not be tried.
    for policy in reversed(CONFIGURATIONS.values()):
        try:
            if profiles and not profiles[-1].exact:
                raise BudgetExceeded
            profiles.append(walked_profile(policy, tree, budget // _BUDGET_SHARE))
        except BudgetExceeded:
            profiles.append(sampled_profile(policy, tree, depth))
    return Menu(list(CONFIGURATIONS), list(CONFIGURATIONS.values()), profiles[::-1], depth)
