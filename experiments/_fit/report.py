"""A fit in words: rows for a table, and comments for the population file."""

from __future__ import annotations

import textwrap

from garden_gym._io.tables import counted

from .results import Fit, TraitEstimate


def figures(fit: Fit) -> list[tuple[str, TraitEstimate]]:
    """Every figure with its label, in the order of a population file."""
    traits = list(fit.traits.items())
    if fit.population.rules != "v0" and fit.traits["noise"].status != "estimated":
        traits.remove(("noise", fit.traits["noise"]))  # It only sums up the attributes, and is never assumed.
    levels = [(f"patience {level}", share) for level, share in fit.patience.items()]
    at = [name for name, _ in traits].index("question_cost")
    return traits[:at] + levels + traits[at:]


def interval_text(trait: TraitEstimate) -> str:
    """Such as "0.095 to 0.106"."""
    return "-" if trait.interval is None else f"{trait.interval[0]:.3f} to {trait.interval[1]:.3f}"


def comments(fit: Fit, source: str) -> list[str]:
    """Where each figure of the population file comes from."""
    lines = [
        f"Fitted to {counted(fit.dialogues, 'dialogue')} in {source}, about the catalog {fit.catalog.name}.",
        "Intervals are 95%. question_cost is the mean; patience and cares are shares of customers.",
        "",
    ]
    measured, assumed = ("", "") if fit.population.rules == "v0" else ("measured, ", "assumed, ")
    for name, trait in figures(fit):
        borrowed = f"{trait.used:.3f} is taken from the base population, {fit.base.name}"
        if trait.estimate is None:
            lines.append(f"{name}: {assumed}NOT IDENTIFIED ({trait.evidence}); {borrowed}")
            continue
        found = f"{trait.estimate:.3f}" + (f" ({interval_text(trait)})" if trait.interval else "")
        if trait.status == "estimated":
            lines.append(f"{name}: {measured}{found}; {trait.evidence}")
        else:
            lines.append(f"{name}: {assumed}TOO LITTLE DATA for {found}; {trait.evidence}; {borrowed}")
    if not fit.patience:
        lines.append(
            f"patience: {assumed}NOT IDENTIFIED; it is taken from the base population, {fit.base.name}"
        )
    skipped = [f"Skipped: {counted(len(fit.problems), 'bad line')}."] if fit.problems else []
    return [*lines, "", *(textwrap.fill(note, 108) for note in (*fit.notes, *skipped))]
