"""Whether a log's ratings can stand for satisfaction: one verdict for the fit and for every study."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from garden_gym import Dialogue, load_population
from garden_gym._core import one_noise
from garden_gym._io.tables import counted
from garden_gym._support import Bools

from .evidence import evidence_of
from .exact_ratings import fit_exact
from .patience import Patience, fit_patience
from .rated import Costs, Rated, other_gap, other_scale, rated_dialogues, rated_under_v1, strays
from .talk import fit_noise

SCALE = "On that scale a right item is 1, a wrong one 0 and leaving -0.5, less what annoyed the customer."

_MOST_SLIPS = 0.1


class Checked(NamedTuple):
    """The same dialogues, with no rating that would be mistaken for satisfaction."""

    dialogues: list[Dialogue]
    other_scale: bool
    notes: list[str]


def screen(
    rated: Rated, patience: Patience | None, rng: np.random.Generator, repeats: float
) -> tuple[Bools, str | None, Costs | None]:
    """The stray ratings, why the others are not satisfaction if they are not, and what exact ones show.

    Exact ratings are looked for only if there is a `patience`.
    """
    slips = strays(rated)
    usual = rated.where(~slips)
    # Strays don't decide it, but they belong in the range that the reason quotes.
    reason = other_scale(usual) and (other_scale(rated) or other_scale(usual))
    if not reason and slips.mean() > _MOST_SLIPS:
        reason = f"they run from {rated.rating.min():g} to {rated.rating.max():g}"
    exact = None if reason or patience is None else fit_exact(usual, patience, rng, repeats)
    return slips, reason or (None if exact else other_gap(usual)), exact


def slips_notes(rated: Rated, slips: Bools) -> list[str]:
    """Says which ratings were left out, if any."""
    count = counted(int(slips.sum()), "rating")
    return [f"Left out {count} far from all others, such as {slip:g}." for slip in rated.rating[slips][:1]]


def check_ratings(finished: Sequence[Dialogue]) -> Checked:
    """Set aside the ratings that a fit would. A simulated outcome needs no rating, so it is left alone."""
    dialogues = list(finished)
    places = [at for at, d in enumerate(dialogues) if d.outcome is None and d.rating is not None]
    if not places:
        return Checked(dialogues, False, [])
    catalog, base, rng = dialogues[0].catalog, load_population("realistic"), np.random.default_rng(0)
    if dialogues[0].rules == "v0":
        evidence = [evidence_of(dialogues[at]) for at in places]
        rated = rated_dialogues(evidence, catalog, fit_noise(evidence, catalog, one_noise(base)).used)
        patience = fit_patience(evidence, base, rng)
    else:
        rated, patience = rated_under_v1([dialogues[at] for at in places], load_population(rules="v1")), None
    slips, reason, _ = screen(rated, patience, rng, 1.0)
    for at, slip in zip(places, slips.tolist(), strict=True):
        if reason or slip:
            dialogues[at] = replace(dialogues[at], rating=None)
    if reason:
        note = f"The ratings do not count as satisfaction, since they are on another scale: {reason}."
        return Checked(dialogues, True, [note])
    return Checked(dialogues, False, slips_notes(rated, slips))
