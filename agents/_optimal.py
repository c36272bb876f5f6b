"""The Bayes-optimal agent."""

from __future__ import annotations

from typing import ClassVar

from garden_gym import Solver, View, load_population
from garden_gym._core import posterior_of
from garden_gym._io.shops import PopulationSource
from garden_gym._solver import DEFAULT_BUDGET, DEFAULT_LOOKAHEAD, shared_solver
from garden_gym._support import Floats, check_count


class Optimal:
    """The best policy for an assumed population, on whichever catalog it meets.

    Beyond the solver's `budget` it plans by bounded lookahead instead: see `Solver`.
    """

    pure: ClassVar[bool] = True

    def __init__(
        self,
        population: PopulationSource = "realistic",
        *,
        budget: int = DEFAULT_BUDGET,
        lookahead: int = DEFAULT_LOOKAHEAD,
    ) -> None:
        self.population = load_population(population)
        self.budget = check_count("budget", budget)
        self.lookahead = check_count("lookahead", lookahead)
        self._solver: Solver | None = None

    def act(self, view: View) -> int:
        """The best action."""
        return self.solver(view).best_action(view)

    def action_values(self, view: View) -> Floats:
        """The expected satisfaction after each action, playing best from then on."""
        return self.solver(view).appraise(view).action_values()

    def confidence(self, view: View) -> float:
        """The chance that its recommendation is right."""
        return float(posterior_of(view, self.population.noise).chances.max())

    def solver(self, view: View) -> Solver:
        """The solver for the view's catalog and turn limit."""
        solver = self._solver
        if solver is None or solver.catalog != view.catalog or solver.max_turns != view.max_turns:
            solver = self._solver = shared_solver(
                view.catalog, self.population, view.max_turns, self.budget, self.lookahead
            )
        return solver

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_solver": None}
