"""The part of a `Solver` that depends on the rules."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .._core import Catalog, Population, View
from .appraisal import Appraisal


@dataclass(eq=False)
class Planner(ABC):
    """Its views have been checked. `recall` appraises other views, through the solver's memory."""

    catalog: Catalog
    population: Population
    max_turns: int
    budget: int
    lookahead: int
    recall: Callable[[View], Appraisal]

    @property
    @abstractmethod
    def exact(self) -> bool:
        """Whether the whole problem fits in the budget."""

    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """On the optimum."""

    @abstractmethod
    def appraise(self, view: View) -> Appraisal:
        """The values in one view."""

    @abstractmethod
    def best_actions(self, views: Sequence[View], depth: int | None) -> list[int]:
        """For an agent that plans at most `depth` demands ahead. With None, those of `appraise`."""

    def borrow(self, other: Planner) -> None:
        """Reuse what can be reused of a planner whose customers differ only in their types."""
        return None
