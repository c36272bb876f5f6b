"""The personalizers with a model of the customer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from garden_gym import Dialogue, InputError, Population
from garden_gym._core import MAX_TURNS
from garden_gym._envs import DEFAULT_VISITS, MAX_VISITS
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._solver import DEFAULT_BUDGET, Menu
from garden_gym._support import check_count, check_number, first_best

from .base import BuiltIn, stored_numbers
from .belief import TypeBelief
from .plans import plan_menu
from .probing import value_of_later_visits, value_of_next_visit


class Bayes(BuiltIn):
    """Keeps a posterior over the population's types, and plays the configuration with the best mean.

    `rating_noise` is the standard deviation that it assumes of a rating around the satisfaction.
    """

    kind = "bayes"
    _settings: ClassVar[tuple[str, ...]] = ("rating_noise",)

    def __init__(
        self,
        *,
        catalog: CatalogSource = "garden",
        population: PopulationSource | None = None,
        max_turns: int | None = None,
        rating_noise: float = 0.0,
        budget: int = DEFAULT_BUDGET,
        rules: str | None = None,
    ) -> None:
        super().__init__(catalog, population, max_turns, budget, rules)
        self.rating_noise = check_number("rating_noise", rating_noise, 0, 1e6)
        self._belief = TypeBelief(self.population, self.max_turns, self.rating_noise)

    def posterior(self) -> Population:
        """The types that the customer may still be, weighted by their chances."""
        belief, types, weights = self._belief.types(), [], []
        for kind, patience, weight in zip(self.population.types, belief.patience, belief.weight, strict=True):
            if weight > 0:
                unchanged = patience == self.max_turns and kind.tolerates(self.max_turns)
                types.append(kind if unchanged else replace(kind, patience=int(patience)))
                weights.append(float(weight))
        return replace(self.population, types=types, weights=weights, name="posterior")

    def _pick(self) -> int:
        return first_best(self._menu.values(self._belief.types()))

    def _update(self, dialogue: Dialogue) -> None:
        self._belief.update(dialogue)

    def _memory(self) -> dict[str, object]:
        belief = self._belief
        return {"stayed": belief.stayed, "left": belief.left, "evidence": belief.evidence.tolist()}

    def _recall(self, memory: Mapping[str, object]) -> None:
        left = memory.get("left")
        if not isinstance(left, bool):
            raise InputError(f"left must be true or false, not {left!r:.80}")
        self._belief.left = left
        self._belief.stayed = check_count("stayed", memory.get("stayed"), 0, MAX_TURNS)
        self._belief.evidence = stored_numbers(memory, "evidence", len(self.population.types))


class Planner(Bayes):
    """Plays the optimal policy for its posterior, or a bolder one where what it would learn repays the risk.

    `visits` is how many it expects in all. From the last of them on, or with `probe=False`, it
    plays for the visit at hand alone. Under v1, `rating_chance` is the share of visits that it expects
    to be rated: only a rating can show whether the customer missed being told.
    """

    kind = "planner"
    _settings = ("rating_noise", "visits", "probe")
    rating_chance = 1.0

    def __init__(
        self,
        *,
        catalog: CatalogSource = "garden",
        population: PopulationSource | None = None,
        max_turns: int | None = None,
        rating_noise: float = 0.0,
        visits: int = DEFAULT_VISITS,
        probe: bool = True,
        rating_chance: float = 1.0,
        budget: int = DEFAULT_BUDGET,
        rules: str | None = None,
    ) -> None:
        super().__init__(
            catalog=catalog,
            population=population,
            max_turns=max_turns,
            rating_noise=rating_noise,
            budget=budget,
            rules=rules,
        )
        if not isinstance(probe, bool):
            raise InputError(f"probe must be true or false, not {probe!r:.80}")
        self.visits, self.probe = check_count("visits", visits, 1, MAX_VISITS), probe
        self.rating_chance = check_number("rating_chance", rating_chance, 0, 1)

    @cached_property
    def _menu(self) -> Menu:
        return plan_menu(self.catalog, self.population, self.max_turns, self.budget)

    def _pick(self) -> int:
        types, later = self._belief.types(), self.visits - self.visits_seen - 1 if self.probe else 0
        if self.population.rules == "v0":
            future = value_of_later_visits(self._menu, types, later)
        else:
            future = max(later, 0) * value_of_next_visit(
                self._menu, types, self.rating_noise, self.rating_chance
            )
        return first_best(self._menu.values(types) + future)

    def _saved_settings(self) -> dict[str, object]:
        added = {} if self.population.rules == "v0" else {"rating_chance": self.rating_chance}
        return super()._saved_settings() | added
