"""The Bayes-optimal policy and its value."""

from __future__ import annotations

from functools import cached_property, lru_cache

import numpy as np

from .._core import Catalog, Population, View, posterior, posterior_of, turn_limit
from .._io.shops import CatalogSource, PopulationSource, load_catalog, load_population
from .._support import InputError, check_count
from .appraisal import Appraisal
from .bundles import bundle_values
from .frontier import Expander
from .search import Search
from .stakes import Stakes, outlasting

DEFAULT_BUDGET = 200_000
DEFAULT_LOOKAHEAD = 1_000

_CACHED_WEIGHTS = 8_000_000


class Solver:
    """Plans over wrong answers, volunteered information, hidden patience and the turn limit.

    Nothing is computed before it is asked for. The search may spend `budget` nodes. If the whole
    problem does not fit, `exact` is False, `bounds` brackets the optimum, and each view is planned
    afresh with `lookahead` nodes. A budget of 0 goes straight to that.
    """

    def __init__(
        self,
        catalog: CatalogSource = "garden",
        population: PopulationSource = "realistic",
        *,
        max_turns: int | None = None,
        budget: int = DEFAULT_BUDGET,
        lookahead: int = DEFAULT_LOOKAHEAD,
    ) -> None:
        self.catalog = load_catalog(catalog)
        self.population = load_population(population)
        self.max_turns = turn_limit(self.catalog, max_turns)
        self.budget = check_count("budget", budget)
        self.lookahead = check_count("lookahead", lookahead)
        self._expander = Expander(self.catalog, self.population)
        self._stakes = Stakes(self.population, self.max_turns)
        self._appraisals: dict[View, Appraisal] = {}
        self._max_appraisals = min(50_000, 16 + _CACHED_WEIGHTS // len(self.catalog.prior))

    @property
    def exact(self) -> bool:
        """Whether the whole problem was solved within the budget."""
        return self.budget > 0 and self._whole.complete

    @property
    def optimum(self) -> float | None:
        """The best possible expected satisfaction, or None beyond the budget: see `bounds`."""
        return self.bounds[0] if self.exact else None

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """A lower and an upper bound on the optimum, equal when it is exact."""
        lower = self._whole.opening_value()
        if self.exact:
            return lower, lower
        belief = posterior(self.catalog, (), (), 0.0)
        told = self.max_turns > 1
        bundles = bundle_values(
            self.catalog,
            belief,
            list(range(1, len(self.catalog.attributes))),
            noise=self.population.noise,
            stay=np.array(self._stakes.stay[1:]),
            prices=self._stakes.prices(0, told, self.max_turns - told),
            cell=self.catalog.combinations[belief.goals, 0],
        )
        return max(lower, float(bundles.max())), self._whole.opening_value(upper=True)

    def best_action(self, view: View) -> int:
        """`appraise(view).best_action`, without the search where no question can gain anything."""
        self._check(view)
        belief = posterior_of(view, self.population.noise)
        bound = self._stakes.gain_bound(view.questions, view.turns_left, self._expander.branching)
        if bound.low < belief.chances.max() < bound.high:
            return self.appraise(view).best_action
        if not view.told and view.turns_left > 1:
            return view.tell()
        return self.catalog.offer(belief.likeliest())

    def appraise(self, view: View) -> Appraisal:
        """The value of each action in any view, the best action, and the regret of the others."""
        appraisal = self._appraisals.get(view)
        if appraisal is None:
            if len(self._appraisals) >= self._max_appraisals:
                self._appraisals.clear()
            appraisal = self._appraisals[view] = self._appraise(view)
        return appraisal

    @cached_property
    def _whole(self) -> Search:
        return Search(self._expander, self._stakes, None, self.budget)

    def _check(self, view: View) -> None:
        if view.catalog != self.catalog:
            raise InputError(f"this plan is for {self.catalog!r}, but the view is of {view.catalog!r}")
        if view.max_turns != self.max_turns:
            raise InputError(f"this plan is for max_turns={self.max_turns}, not {view.max_turns}")
        if view.turns_left < 1:
            raise InputError(f"all {view.max_turns} turns are spent, so the dialogue is over")

    def _appraise(self, view: View) -> Appraisal:
        self._check(view)
        expander, stakes = self._expander, self._stakes
        if stakes.stay[view.questions] <= 0:
            stakes = Stakes(outlasting(self.population, view.questions), self.max_turns)
        if view.unanswered:
            expander = Expander(self.catalog, self.population, view.unanswered)
        known = self._whole if self.exact and expander is self._expander and stakes is self._stakes else None
        if known is not None and (node := known.find(view)) is not None:
            return Appraisal(view, self.population.noise, stakes, known, node, self.appraise)
        search = Search(expander, stakes, view, self.budget if known else self.lookahead, known)
        return Appraisal(view, self.population.noise, stakes, search, 0, self.appraise)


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
