"""The best agent that is confined to some moves, by recursion over the rules' definition."""

from functools import cache

import numpy as np

from garden_gym._solver import tree_of


def best_value(solver, allowed):
    """`allowed(view)` lists the actions left to it before any refusal. The solver values only endings."""
    tree = tree_of(solver.catalog, solver.population, solver.max_turns)
    demands = solver.catalog.actions.demands

    @cache
    def value(view):
        actions, known = allowed(view), solver.appraise(view).action_values()
        return max(demand(view, a, known) if a in demands else known[a] for a in actions)

    def demand(view, action, known):
        # The solver's value of the demand, less what the confined agent loses in each view that follows.
        following = [(tree.chance(view, b), b.following) for b in tree.outcomes(view, action) if b.following]
        return known[action] - sum(p * (solver.appraise(v).value - value(v)) for p, v in following if p > 0)

    return sum(chance * value(view) for view, chance in tree.openings().items())


def unmasked(view):
    return np.flatnonzero(view.action_mask()).tolist()
