"""What an agent is told before it serves a customer: all that the optimal agent knows."""

from __future__ import annotations

import math

from .._core import LEAVE_COST, UNTOLD_COST, Catalog, Population, one_noise, printable
from .._support import InputError
from .parser import names_of

MAX_BRIEFING = 100_000
"""Characters."""


def write_briefing(catalog: Catalog, population: Population, max_turns: int) -> str:
    """The catalog, the customers, the scoring and how to act."""
    # The first check spares a huge catalog the work of naming its items.
    _check_size(catalog, sum(len(item.name) + sum(map(len, item.values)) for item in catalog.items))
    names, actions = names_of(catalog), catalog.actions
    attributes = names.attributes
    lines = [
        "You are a shop assistant. Find the item that the customer wants.",
        "",
        *_table(catalog),
        "",
        "A customer picks an item in proportion to its popularity. Any item with the same values is right.",
        *_talk(attributes, population),
        *_traits(population),
        "",
        f"Score: +1 for the right item, minus the cost of every question, minus {UNTOLD_COST:g} if they "
        f"wanted to hear your plan and did not, minus {LEAVE_COST:g} if they leave. They also leave if turn "
        f"{max_turns} is not a recommendation. An unclear reply wastes a turn.",
        "",
        "Each turn, reply with exactly one of these commands and nothing else:",
        f"ask ATTRIBUTE (one of: {', '.join(attributes)})",
        "tell (tells your plan; costs only a turn)",
        "recommend ITEM (a name from the catalog; ends the dialogue)",
        "",
        "Examples of a whole reply:",
        *map(names.command, (actions.asks[-1], actions.tell, actions.recommendations[0])),
    ]
    briefing = "\n".join(lines)
    _check_size(catalog, len(briefing))
    return briefing


def _check_size(catalog: Catalog, size: int) -> None:
    if size > MAX_BRIEFING:
        merged = len(catalog.prior)
        merge = f"--merge (merge=True), which leaves {merged:,} items, or " if merged < len(catalog) else ""
        raise InputError(
            f"a briefing of {len(catalog):,} items exceeds the limit of {MAX_BRIEFING:,} characters: "
            f"use {merge}fewer --attributes with --merge"
        )


def _table(catalog: Catalog) -> list[str]:
    names = names_of(catalog)
    rows = [["name", *names.attributes, "popularity"]]
    for label, item in zip(names.items, catalog.items, strict=True):
        rows.append([label, *map(printable, item.values), f"{item.popularity:g}"])
    return ["Catalog:", *(" | ".join(row) for row in rows)]


def _talk(attributes: list[str], population: Population) -> list[str]:
    return [
        f"They open with its {attributes[0]}, and {_share(population.extra)} add another attribute. "
        f"After {_share(population.volunteer)} of answers they add one that has not come up. "
        "What they say unprompted is true.",
        f"{_share(one_noise(population))} of other answers are a random wrong value, "
        "afresh each time you ask.",
    ]


def _traits(population: Population) -> list[str]:
    """The score is linear in cost and caring, so their means for each patience are all that matters."""
    sums: dict[float, tuple[float, float, float]] = {}
    for kind, weight in zip(population.types, population.weights, strict=True):
        if weight > 0:
            patience = math.inf if kind.patience is None else kind.patience
            share, cost, cares = sums.get(patience, (0.0, 0.0, 0.0))
            sums[patience] = share + weight, cost + weight * kind.question_cost, cares + weight * kind.cares
    groups = [
        (
            f"{_share(share)} tolerate {'any number' if patience == math.inf else patience}",
            f"question costs {cost / share:.4g} on average, "
            f"and {_share(cares / share)} want to hear your plan",
        )
        for patience, (share, cost, cares) in sorted(sums.items())
    ]
    heading = "They leave at the first question beyond their patience:"
    if len({tastes for _, tastes in groups}) == 1:
        return [f"{heading} {', '.join(group for group, _ in groups)}.", f"A {groups[0][1]}."]
    return [heading, *(f"{group}; for them a {tastes}." for group, tastes in groups)]


def _share(share: float) -> str:
    return f"{100 * share:.4g}%"
