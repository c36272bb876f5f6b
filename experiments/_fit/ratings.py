"""Question cost, caring and browsing: what the ratings identify, and by which method."""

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

# Which ratings show a trait, why none may, and the widest interval that is not vague.
_CHARGES = {
    "question_cost": ("after questions", "no rated customer was asked a question", 0.2),
    "cares": ("by customers who were not told the plan", "every rated customer was told the plan", 0.5),
    "browse": ("after a hand-over", "no rated customer was shown the shelf", 0.5),
}
_CONFOUNDED = {
    "v0": "the rated customers who got questions all got as many, and none was told the plan",
    "v1": "in the rated dialogues it always comes with another cost",
}


@dataclass(frozen=True)
class RatingsFit:
    """The estimates, and the types behind them."""

    kind: Literal["exact", "noisy", "other scale", "none"]
    traits: dict[str, TraitEstimate]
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
    bases = {"question_cost": base_cost, "cares": base_cares} | (
        {"browse": base.browse} if base.rules != "v0" else {}
    )

    def none(reason: str) -> dict[str, TraitEstimate]:
        return {name: not_identified(value, reason) for name, value in bases.items()}

    if not len(rated.rating):
        return RatingsFit("none", none("no finished dialogue has a rating"))
    slips, reason, exact = screen(rated, patience, rng, repeats)
    if reason:
        note = (
            f"The ratings were not used, since they are not on the scale of satisfaction: {reason}. {SCALE}"
        )
        return RatingsFit("other scale", none("the ratings are on another scale"), notes=[note])
    notes = slips_notes(rated, slips)
    rated = rated.where(~slips)

    costs = exact or regress(rated, patience, repeats)
    found = (
        (costs.cost, costs.cost_interval),
        (costs.cares, costs.cares_interval),
        (costs.browse, costs.browse_interval),
    )
    design, traits = np.column_stack([rated.questions, rated.untold, rated.handed_over]), {}
    for at, (name, value) in enumerate(bases.items()):
        (whose, nobody, widest), cases = _CHARGES[name], int(np.count_nonzero(design[:, at]))
        if not cases:
            traits[name] = not_identified(value, nobody)
        elif np.linalg.matrix_rank(np.delete(design, at, axis=1)) == np.linalg.matrix_rank(design):
            traits[name] = not_identified(value, _CONFOUNDED[base.rules])
        else:
            words = f"{counted(cases, 'rating')} {whose}"
            traits[name] = weighed(*found[at], cases, words, base=value, widest=widest)
    if traits["question_cost"].status == "estimated":
        notes.append(_describe(costs, patience, exact=exact is not None))
    return RatingsFit("exact" if exact else "noisy", traits, costs, notes)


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
