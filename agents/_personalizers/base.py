"""What a personalizer is, and what the built-in ones share."""

from __future__ import annotations

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from garden_gym import Dialogue, InputError, Policy, load_catalog, load_population
from garden_gym._core import turn_limit
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._solver import Menu, Types
from garden_gym._support import Floats, StrPath, check_count, check_number, write_text

from .configurations import configuration_menu

STATE_FORMAT = "garden-gym-personalizer"
STATE_VERSION = 2
"""It adds `rules`. A v0 personalizer is still written as version 1."""


class Personalizer(Protocol):
    """Serves one customer over many visits. No base class is needed."""

    def choose(self) -> Policy | str:
        """The policy for the next visit, or the text that `--agent` takes."""

    def learn(self, dialogue: Dialogue, /) -> None:
        """Take in the visit: what was said, and `dialogue.rating`, which may be None."""


class BuiltIn(ABC):
    """A personalizer whose choice is a function of a state that can be saved."""

    kind: ClassVar[str]
    _settings: ClassVar[tuple[str, ...]] = ()
    """The attributes that its constructor takes, besides the shop."""

    def __init__(
        self,
        catalog: CatalogSource,
        population: PopulationSource | None,
        max_turns: int | None,
        budget: int,
        rules: str | None,
    ) -> None:
        self.catalog, self.population = load_catalog(catalog), load_population(population, rules=rules)
        self.max_turns = turn_limit(self.catalog, max_turns)
        self.budget = check_count("budget", budget)
        self.visits_seen = 0

    def choose(self) -> Policy:
        """The policy for the next visit. It stays the same until `learn` is called."""
        return self._menu.policies[self._pick()]

    def learn(self, dialogue: Dialogue) -> None:
        """Take in a finished visit. Only its turns and its rating are read; None or NaN is no rating."""
        if not isinstance(dialogue, Dialogue) or not dialogue.finished:
            raise InputError("learn() needs a finished Dialogue, such as env.dialogue() after the last step")
        if dialogue.catalog != self.catalog:
            raise InputError(f"this personalizer serves {self.catalog!r}, not {dialogue.catalog!r}")
        if dialogue.rules != self.population.rules:
            raise InputError(f"this visit followed the {dialogue.rules} rules: give rules={dialogue.rules!r}")
        if isinstance(dialogue.rating, float | np.floating) and math.isnan(dialogue.rating):
            dialogue = replace(dialogue, rating=None)
        if dialogue.rating is not None:
            check_number("a rating", dialogue.rating, -1e12, 1e12)
        self._update(dialogue)
        self.visits_seen += 1

    def to_dict(self) -> dict[str, object]:
        """Its settings and all that it has learned, as JSON data for `load_personalizer`."""
        rules = self.population.rules
        return {
            "format": STATE_FORMAT,
            **({"version": 1} if rules == "v0" else {"version": STATE_VERSION, "rules": rules}),
            "kind": self.kind,
            "catalog_fingerprint": self.catalog.fingerprint,
            "population_fingerprint": self.population.fingerprint,
            "settings": self._saved_settings(),
            "visits_seen": self.visits_seen,
            "memory": self._memory(),
        }

    def save(self, path: StrPath) -> None:
        """Write `to_dict()` atomically."""
        write_text(path, json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n")

    @cached_property
    def _menu(self) -> Menu:
        return configuration_menu(self.catalog, self.population, self.max_turns, self.budget)

    @cached_property
    def _prior(self) -> Types:
        return Types.of(self.population, self.max_turns)

    @abstractmethod
    def _pick(self) -> int:
        """The position of its choice in the menu."""

    def _saved_settings(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("max_turns", "budget", *self._settings)}

    def _update(self, dialogue: Dialogue) -> None:
        return None

    def _memory(self) -> dict[str, object]:
        return {}

    def _recall(self, memory: Mapping[str, object]) -> None:
        return None


def stored_numbers(memory: Mapping[str, object], key: str, count: int, low: float = -1e100) -> Floats:
    """A list of `count` finite numbers from a saved memory."""
    numbers = memory.get(key)
    if not isinstance(numbers, list) or len(numbers) != count:
        raise InputError(f"{key} must be a list of {count} numbers")
    return np.array([check_number(f"each of {key}", number, low, 1e100) for number in numbers])
