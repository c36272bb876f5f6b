"""What every environment is made from, in the forms that RL libraries pass and store."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

from gymnasium.envs.registration import EnvSpec

from .._core import Catalog, Population, RulesName, turn_limit
from .._io.shops import CatalogSource, PopulationSource, load_catalog, load_population
from .._support import unknown_name

_Init = TypeVar("_Init", bound=Callable[..., None])
_STORED_CATALOG = {"name", "adjectives", "attributes", "items"}


def takes_config(init: _Init) -> _Init:
    """Let a constructor take all its arguments as one dict, which is how RLlib calls it."""
    names = list(inspect.signature(init).parameters)[1:]

    @functools.wraps(init)
    def configured(self: object, *args: object, **kwargs: object) -> None:
        config = args[0] if len(args) == 1 else None
        # Any other mapping is a catalog.
        if isinstance(config, Mapping) and (
            config.keys() <= {*names} or config.keys() & {*names} - {"attributes"}
        ):
            for key in config.keys() - {*names}:
                raise unknown_name("setting", key, names)
            args, kwargs = (), {**config, **kwargs}
        init(self, *args, **kwargs)

    return cast(_Init, configured)


class ShopArguments:
    """An environment's shop, and a `spec` whose arguments survive JSON, as Minari needs."""

    _spec: EnvSpec | None = None

    def _open_shop(
        self,
        catalog: CatalogSource,
        population: PopulationSource | None,
        max_turns: int | None,
        attributes: Sequence[str] | str | None,
        rules: str | None,
    ) -> None:
        if isinstance(catalog, Mapping) and catalog.keys() - {"listings"} == _STORED_CATALOG:
            catalog = Catalog.from_dict(catalog)
        self.catalog: Catalog = load_catalog(catalog, attributes=attributes)
        self.population: Population = load_population(population, rules=rules)
        self.rules: RulesName = self.population.rules
        self.max_turns: int = turn_limit(self.catalog, max_turns)

    @property
    def spec(self) -> EnvSpec | None:
        """How `gym.make` made this environment, with objects as plain data."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None:
            loaded: dict[str, Catalog | Population] = {"catalog": self.catalog, "population": self.population}
            plain = {
                key: plain_argument(spec.kwargs[key], loaded[key]) for key in loaded.keys() & spec.kwargs
            }
            spec = replace(spec, kwargs=spec.kwargs | plain)
        self._spec = spec


def plain_argument(given: Any, loaded: Catalog | Population) -> object:
    """A name or a path as text, and anything else as the data that it stands for."""
    if given is None:
        return None
    return os.fspath(given) if isinstance(given, str | os.PathLike) else loaded.to_dict()
