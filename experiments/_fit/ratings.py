"""Question cost and caring: what the ratings identify, and by which method."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from garden_gym import Population
from garden_gym._io.tables import counted

from .noisy_ratings import regress
from .patience import Patience
from .rated import Costs, Rated
from .results import TraitEstimate, not_identified, weighed
from .scale import SCALE, screen, slips_notes

_VAGUE_COST = 0.2


@dataclass(frozen=True)
class RatingsFit:
    """The two estimates, and the types behind them."""

    kind: Literal["exact", "noisy", "other scale", "none"]
    cost: TraitEstimate
    cares: TraitEstimate
    costs: Costs | None = None
    notes: list[str] = field(default_factory=list)


def fit_ratings(
    rated: Rated, patience: Patience, base: Population, rng: np.random.Generator, repeats: float
) -> RatingsFit:
    """Use exact ratings for the whole table of types, noisy ones for means, and others for nothing.

    `repeats` is the number of dialogues per customer, by which every test's statistic is divided.
    """
    types = list(zip(base.types, base.weights, strict=True))
    base_cost = math.fsum(kind.question_cost * weight for kind, weight in types)
    base_cares = min(math.fsum(weight for kind, weight in types if kind.cares), 1.0)

    def neither(reason: str) -> tuple[TraitEstimate, TraitEstimate]:
        return not_identified(base_cost, reason), not_identified(base_cares, reason)

    if not len(rated.rating):
        return RatingsFit("none", *neither("no finished dialogue has a rating"))
    slips, reason, exact = screen(rated, patience, rng, repeats)
    if reason:
        note = (
            f"The ratings were not used, since they are not on the scale of satisfaction: {reason}. {SCALE}"
        )
        return RatingsFit("other scale", *neither("the ratings are on another scale"), notes=[note])
    notes = slips_notes(rated, slips)
    rated = rated.where(~slips)

    costs = exact or regress(rated, patience, repeats)
    kind: Literal["exact", "noisy"] = "exact" if exact else "noisy"
    asked, untold = rated.questions > 0, rated.untold
    if (asked == untold).all() and len(np.unique(rated.questions[asked])) == 1:
        reason = "the rated customers who got questions all got as many, and none was told the plan"
        return RatingsFit(kind, *neither(reason), notes=notes)

    if n := int(asked.sum()):
        words = f"{counted(n, 'rating')} after questions"
        cost = weighed(costs.cost, costs.cost_interval, n, words, base=base_cost, widest=_VAGUE_COST)
    else:
        cost = not_identified(base_cost, "no rated customer was asked a question")
    if n := int(untold.sum()):
        words = f"{counted(n, 'rating')} by customers who were not told the plan"
        cares = weighed(costs.cares, costs.cares_interval, n, words, base=base_cares)
    else:
        cares = not_identified(base_cares, "every rated customer was told the plan")
    if cost.status == "estimated":
        notes.append(_describe(costs, patience, exact=exact is not None))
    return RatingsFit(kind, cost, cares, costs, notes)


def _describe(costs: Costs, patience: Patience, *, exact: bool) -> str:
    by_group = costs.table.sum(axis=2)
    if exact:
        shares = zip(costs.levels, patience.shares @ by_group, strict=True)
        levels = ", ".join(f"{level:g} ({share:.0%})" for level, share in shares if share > 1e-6)
        text = f"The ratings are exact, and show question costs of {levels}."
    else:
        text = "The ratings are noisy, so they show the mean question cost and not its spread."
    if not costs.by_patience:
        return f"{text} Patience, cost and caring are taken as independent."
    means = ", ".join(
        f"{by_group[group] @ costs.levels:.3f} at {patience.group_name(group)}"
        for group in np.flatnonzero(patience.shares).tolist()
    )
    return f"{text} The traits go together: by patience, the mean cost is {means}."
