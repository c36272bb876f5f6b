"""One customer at a time: the part of `GardenShopEnv` that depends on the rules."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._core import Catalog, Population, Turn, ValueIds, View
from .._support import Mask, Observation
from .reset_options import Fixed

Info = dict[str, Any]
Step = tuple[Observation, float, bool, bool, Info]

NO_OUTCOME: Info = {
    "action_mask": None,
    "success": False,
    "question_cost": 0.0,
    "untold": False,
    "left": False,
    "is_success": False,
}
"""The info of every step but the last, less its mask."""


class Desk(ABC):
    """A shallow copy can finish its dialogue while the original starts others."""

    def __init__(self, catalog: Catalog, population: Population, max_turns: int) -> None:
        self._catalog, self._population, self._max_turns = catalog, population, max_turns

    @abstractmethod
    def forget_customers(self) -> None:
        """Drop the customers who were drawn ahead."""

    @abstractmethod
    def start(self, random: np.random.Generator, fixed: Fixed | None) -> tuple[Observation, Info]:
        """Greet the next customer."""

    @abstractmethod
    def step(self, action: int) -> Step:
        """Take one turn, with an action that is in range."""

    @abstractmethod
    def skip_turn(self) -> Step:
        """Spend a turn on nothing."""

    @abstractmethod
    def mask(self) -> Mask:
        """A fresh array of the action mask."""

    @abstractmethod
    def view(self) -> View:
        """What has been said."""

    @abstractmethod
    def said(self) -> tuple[ValueIds, tuple[Turn, ...]]:
        """The opening and the turns."""

    @abstractmethod
    def ending(self) -> dict[str, Any]:
        """The fields that a `Dialogue` gains once it is over: the goal, the customer and the outcome."""
