"""Who is still in the shop. Traits are independent of the goal, so this is all that is learned of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._support import Floats
from .population import Population


class Standing(NamedTuple):
    """The customers who sit through `demands` or, with `leaving`, those of them whom one more drives away."""

    demands: int
    leaving: bool = False


class Share(NamedTuple):
    """Some customers: their part of the population, and that part times their mean cost and mean care."""

    weight: float
    cost: float
    care: float


class Stayers:
    """`stay[d]`, `cost[d]` and `care[d]` are the `Share` of those with a patience of d or more."""

    def __init__(self, population: Population, max_turns: int) -> None:
        types, weights = population.types, np.array(population.weights)
        patience = [max_turns + 1 if t.patience is None else min(t.patience, max_turns + 1) for t in types]

        def among_stayers(trait: Floats) -> list[float]:
            sums: list[float] = np.bincount(patience, trait, max_turns + 2)[::-1].cumsum()[::-1].tolist()
            return sums

        self.stay = among_stayers(weights)
        self.cost = among_stayers(weights * [t.question_cost for t in types])
        self.care = among_stayers(weights * [t.cares for t in types])

    def share(self, standing: Standing) -> Share:
        """The sums over these customers."""
        at, leaving = standing
        return Share(*(sums[at] - leaving * sums[at + 1] for sums in (self.stay, self.cost, self.care)))
