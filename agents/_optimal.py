"""The agents that plan: the Bayes-optimal one, and one that looks a few demands ahead."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from garden_gym import Solver, View, load_population
from garden_gym._core import chance_of_success, posterior_of, prospects_in
from garden_gym._io.shops import PopulationSource
from garden_gym._solver import DEFAULT_BUDGET, DEFAULT_LOOKAHEAD, shared_solver
from garden_gym._support import Floats, check_count

_REMEMBERED_VIEWS = 100_000


class Optimal:
    """The best policy for an assumed population, on whichever catalog and under whichever rules it meets.

    Without one, it assumes the default population of those rules. Beyond the solver's `budget` it plans
    by bounded lookahead instead: see `Solver`.
    """

    pure: ClassVar[bool] = True
    _assumes_default = False
    _depth: int | None = None

    def __init__(
        self,
        population: PopulationSource | None = None,
        *,
        budget: int = DEFAULT_BUDGET,
        lookahead: int = DEFAULT_LOOKAHEAD,
    ) -> None:
        self.population = load_population(population)
        self.budget = check_count("budget", budget)
        self.lookahead = check_count("lookahead", lookahead)
        self._solver: Solver | None = None
        if population is None:
            self._assumes_default = True

    def act(self, view: View) -> int:
        """The best action."""
        return self.act_batch([view])[0]

    def act_batch(self, views: Sequence[View]) -> list[int]:
        """The best action in each view of one shop."""
        solver = self.solver(views[0])
        actions = solver.best_actions(views, depth=self._depth)
        offers = solver.catalog.actions.recommendations
        offering = {view: action for view, action in zip(views, actions, strict=True) if action in offers}
        if len(offering) > 1 and solver.population.rules != "v0":
            # `confidence` will be asked about these, and a batch is far cheaper than each alone.
            if len(self._chosen) > _REMEMBERED_VIEWS:
                self._chosen.clear()
            self._chosen |= offering
            prospects_in(list(offering), solver.population)
        return actions

    def action_values(self, view: View) -> Floats:
        """The expected satisfaction after each action, playing best from then on."""
        return self.solver(view).appraise(view).action_values()

    def confidence(self, view: View) -> float:
        """The chance that its recommendation is right."""
        population = self.solver(view).population
        if view.rules == "v0":
            return float(posterior_of(view, population).chances.max())
        action = self._chosen.get(view)
        return chance_of_success(view, self.act(view) if action is None else action, population)

    def solver(self, view: View) -> Solver:
        """The solver for the view's catalog, rules and turn limit."""
        solver, shop = self._solver, (view.catalog, view.rules, view.max_turns)
        if solver is None or (solver.catalog, solver.population.rules, solver.max_turns) != shop:
            assumed = load_population(None if self._assumes_default else self.population, rules=view.rules)
            solver = self._solver = shared_solver(
                view.catalog, assumed, view.max_turns, self.budget, self.lookahead
            )
        return solver

    @cached_property
    def _chosen(self) -> dict[View, int]:
        return {}

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_chosen"} | {"_solver": None}


class Lookahead(Optimal):
    """Takes the best action for an agent that will make at most `depth` more demands, and plans again."""

    def __init__(
        self,
        population: PopulationSource | None = None,
        *,
        depth: int = 1,
        budget: int = DEFAULT_BUDGET,
        lookahead: int = DEFAULT_LOOKAHEAD,
    ) -> None:
        super().__init__(population, budget=budget, lookahead=lookahead)
        self._depth: int = check_count("depth", depth)

    @property
    def depth(self) -> int:
        """How many demands ahead it plans."""
        return self._depth
