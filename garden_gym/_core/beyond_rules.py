"""The ways in which a person's dialogue goes beyond the v1 rules."""

from __future__ import annotations

from .dialogue import Dialogue


def departures(dialogue: Dialogue) -> set[str]:
    """What happened that no simulated customer does, in words for a note."""
    catalog, refused, warned = dialogue.catalog, False, False
    found = {
        "a change of mind": dialogue.details.get("changed_mind") is not None,
        "a goal that is partial or suits no item": dialogue.goal is None and bool(dialogue.wanted),
    }
    words = {catalog.about(value): value for value in dialogue.opening_ids}
    for number, turn in enumerate(dialogue.turns):
        demand = turn.action in catalog.actions.demands
        other_answer = (
            turn.answer is not None and words.get(catalog.about(turn.answer), turn.answer) != turn.answer
        )
        unprompted = bool(turn.corrected) and turn.action != catalog.actions.tell
        here = {
            "more than one refusal": turn.refused and refused,
            "a refused shelf": turn.refused and turn.action == catalog.actions.hand_over,
            "talk after a refusal": refused and demand and not turn.left,
            "talk after a warning": warned and demand and not turn.left,
            "two answers that differ": other_answer,
            "further statements": unprompted and number != dialogue.details.get("changed_mind"),
            "leaving at no demand": turn.left and not demand,
        }
        found |= {kind: True for kind, happened in here.items() if happened}
        said = turn.answer, turn.volunteered, *turn.corrected
        words |= {catalog.about(value): value for value in said if value is not None}
        refused, warned = refused or turn.refused, warned or turn.warned
    return {kind for kind, happened in found.items() if happened}
