"""The Bayes-optimal policy and its value."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import cast

from .._core import Catalog, Customer, Population, View, talk_of, turn_limit
from .._io.shops import CatalogSource, PopulationSource, load_catalog, load_population
from .._support import InputError, check_count, unknown_name
from .appraisal import Appraisal
from .planner import Planner
from .tree import Tree
from .v0 import PlannerV0, TreeV0
from .v1 import Estimate, PlannerV1, PooledTree, TreeV1

DEFAULT_BUDGET = 200_000
DEFAULT_LOOKAHEAD = 1_000

_OPTIONAL_MOVES = ("ask", "tell", "hand_over")
_CACHED_WEIGHTS = 8_000_000


class Solver:
    """Plans over wrong answers, volunteered information, hidden patience and the turn limit.

    Nothing is computed before it is asked for. The search may spend `budget` nodes. If the whole
    problem does not fit, `exact` is False, `bounds` brackets the optimum, and each view is planned
    afresh with `lookahead` nodes, or under v1 estimated if those are too few. A budget of 0 goes straight
    to that.

    Under v1, `without` lists moves that the plan never makes, of "ask", "tell" and "hand_over".
    The optimum then falls by what those moves are worth.
    """

    def __init__(
        self,
        catalog: CatalogSource = "garden",
        population: PopulationSource | None = None,
        *,
        max_turns: int | None = None,
        budget: int = DEFAULT_BUDGET,
        lookahead: int = DEFAULT_LOOKAHEAD,
        rules: str | None = None,
        without: Collection[str] = (),
    ) -> None:
        self.catalog = load_catalog(catalog)
        self.population = load_population(population, rules=rules)
        self.max_turns = turn_limit(self.catalog, max_turns)
        self.budget = check_count("budget", budget)
        self.lookahead = check_count("lookahead", lookahead)
        talk_of(self.catalog, self.population)
        banned = {without} if isinstance(without, str) else set(without)
        for move in banned - set(_OPTIONAL_MOVES):
            raise unknown_name("move", move, _OPTIONAL_MOVES)
        if banned and self.population.rules == "v0":
            raise InputError('without needs rules="v1"')
        problem = self.catalog, self.population, self.max_turns, self.budget, self.lookahead, self.appraise
        self._planner: Planner = (
            PlannerV0(*problem) if self.population.rules == "v0" else PlannerV1(*problem, frozenset(banned))
        )
        self._appraisals: dict[View, Appraisal] = {}
        self._max_appraisals = min(50_000, 16 + _CACHED_WEIGHTS // len(self.catalog.prior))

    @property
    def exact(self) -> bool:
        """Whether the whole problem was solved within the budget."""
        return self.budget > 0 and self._planner.exact

    @property
    def optimum(self) -> float | None:
        """The best possible expected satisfaction, or None beyond the budget: see `bounds`."""
        return self.bounds[0] if self.exact else None

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """A lower and an upper bound on the optimum, equal when it is exact."""
        return self._planner.bounds()

    def best_action(self, view: View) -> int:
        """`appraise(view).best_action`, but quicker."""
        return self.best_actions([view])[0]

    def best_actions(self, views: Sequence[View], *, depth: int | None = None) -> list[int]:
        """The best action in each view, for an agent that plans at most `depth` demands ahead if given."""
        for view in views:
            self._check(view)
        return self._planner.best_actions(views, None if depth is None else check_count("depth", depth))

    def appraise(self, view: View) -> Appraisal:
        """The value of each action in any view, the best action, and the regret of the others."""
        appraisal = self._appraisals.get(view)
        if appraisal is None:
            if len(self._appraisals) >= self._max_appraisals:
                self._appraisals.clear()
            self._check(view)
            appraisal = self._planner.appraise(view)
            if not isinstance(appraisal, Estimate):  # That is quick to make and large to keep.
                self._appraisals[view] = appraisal
        return appraisal

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_appraisals": {}}

    def _check(self, view: View) -> None:
        if view.catalog != self.catalog:
            raise InputError(f"this plan is for {self.catalog!r}, but the view is of {view.catalog!r}")
        if view.rules != self.population.rules:
            raise InputError(
                f"this plan is for the {self.population.rules} rules: give it rules={view.rules!r}"
            )
        if view.max_turns != self.max_turns:
            raise InputError(f"this plan is for max_turns={self.max_turns}, not {view.max_turns}")
        if view.turns_left < 1:
            raise InputError(f"all {view.max_turns} turns are spent, so the dialogue is over")


def with_types(solver: Solver, types: Sequence[Customer], weights: Sequence[float], budget: int) -> Solver:
    """A solver for the same shop and talk, and other types. It shares a complete v1 search, at no budget."""
    population = replace(solver.population, types=types, weights=weights)
    other = Solver(solver.catalog, population, max_turns=solver.max_turns, budget=budget)
    other._planner.borrow(solver._planner)
    return other


def pooled_tree(solver: Solver) -> PooledTree:
    """A v1 tree that starts from what the solver has worked out."""
    tree = PooledTree(solver.catalog, solver.population, solver.max_turns)
    cast(PlannerV1, solver._planner).lend(tree)
    return tree


def tree_of(catalog: Catalog, population: Population, max_turns: int) -> Tree:
    """The dialogues of a shop, under its population's rules."""
    return (TreeV0 if population.rules == "v0" else TreeV1)(catalog, population, max_turns)


def shared_solver(
    catalog: Catalog,
    population: Population,
    max_turns: int,
    budget: int = DEFAULT_BUDGET,
    lookahead: int = DEFAULT_LOOKAHEAD,
) -> Solver:
    """One solver for callers that would otherwise solve the same shop again."""
    return _recent_solver(catalog, population, max_turns, budget, lookahead)


@lru_cache(maxsize=4)
def _recent_solver(
    catalog: Catalog, population: Population, max_turns: int, budget: int, lookahead: int
) -> Solver:
    return Solver(catalog, population, max_turns=max_turns, budget=budget, lookahead=lookahead)
