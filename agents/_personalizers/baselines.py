"""The personalizers that do not learn: one knows nothing of the customer, the other everything."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property

from garden_gym import Customer, InputError
from garden_gym._envs import read_options
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._solver import DEFAULT_BUDGET, Types
from garden_gym._support import first_best

from .base import BuiltIn


class Fixed(BuiltIn):
    """Always plays the configuration that is best on average."""

    kind = "fixed"

    def __init__(
        self,
        *,
        catalog: CatalogSource = "garden",
        population: PopulationSource | None = None,
        max_turns: int | None = None,
        budget: int = DEFAULT_BUDGET,
        rules: str | None = None,
    ) -> None:
        super().__init__(catalog, population, max_turns, budget, rules)

    @cached_property
    def _best(self) -> int:
        return first_best(self._menu.values(self._prior))

    def _pick(self) -> int:
        return self._best


class Oracle(BuiltIn):
    """Is told the customer's type, and plays the configuration that is best for it."""

    kind = "oracle"

    def __init__(
        self,
        *,
        customer: Customer | Mapping[str, object],
        catalog: CatalogSource = "garden",
        population: PopulationSource | None = None,
        max_turns: int | None = None,
        budget: int = DEFAULT_BUDGET,
        rules: str | None = None,
    ) -> None:
        super().__init__(catalog, population, max_turns, budget, rules)
        known = read_options(self.catalog, {"customer": customer}).customer
        if known is None:
            raise InputError("the oracle needs the customer's type: give customer=Customer(...)")
        self.customer = known

    @cached_property
    def _best(self) -> int:
        alone = replace(self.population, types=[self.customer], weights=())
        return first_best(self._menu.values(Types.of(alone, self.max_turns)))

    def _pick(self) -> int:
        return self._best

    def _saved_settings(self) -> dict[str, object]:
        return super()._saved_settings() | {"customer": asdict(self.customer)}
