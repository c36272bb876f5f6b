"""Many customers at once: the part of `GardenShopVectorEnv` that depends on the rules."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support import Bools, Floats, Ints, Mask, Observation
from .reset_options import Fixed

Outcomes = dict[str, NDArray[Any]]
"""The itemized outcome of each lane, by info key. All is False or 0 where the dialogue goes on."""


class Lanes(ABC):
    """One dialogue a lane. Nothing here grows with the number of steps."""

    idle: int
    """One more action, for a lane that is about to start again: it settles nothing."""

    @abstractmethod
    def seed(self, lanes: Ints, keys: NDArray[np.uint64]) -> None:
        """Start the queues of customers in these lanes afresh, each from its key."""

    @abstractmethod
    def start(self, lanes: Ints, fixed: Fixed | None = None) -> None:
        """Greet the next customer in these lanes."""

    @abstractmethod
    def take_turn(self, actions: Ints, random: np.random.Generator) -> tuple[Bools, Floats, Outcomes]:
        """Play one action in every lane: whether it ended the dialogue, the reward, and the outcome."""

    @abstractmethod
    def no_outcomes(self) -> Outcomes:
        """The outcomes while no dialogue has ended."""

    @abstractmethod
    def observations(self) -> Observation:
        """A fresh array of each lane's observation."""

    @abstractmethod
    def masks(self) -> Mask:
        """A fresh array of each lane's action mask."""

    def labels(self) -> Outcomes:
        """Further info about each lane as it now stands."""
        return {}

    def recast(self, lanes: Ints, patience: Ints, cares: Bools, cost: Floats) -> None:
        """Give these traits to the customers who were just greeted, if the lanes serve returning ones."""
        raise NotImplementedError

    def forget_luck(self) -> None:  # noqa: B027
        """Drop any random numbers that were drawn ahead."""
