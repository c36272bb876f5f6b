"""What a real shop could know of a dialogue.

The estimators see only `Evidence`, so a simulated log's `customer` and `outcome` cannot reach them.
"""

from __future__ import annotations

from typing import NamedTuple

from garden_gym import Dialogue
from garden_gym._core import ValueIds


class Heard(NamedTuple):
    """All that bears on the goal. `offered` and `goal` are combinations.

    `answers` leaves out those about an attribute that had been stated, which are never wrong.
    """

    stated: ValueIds
    answers: ValueIds
    goal: int | None
    offered: int | None
    right: bool | None


class Evidence(NamedTuple):
    """One dialogue. `chances_to_volunteer` counts the answers that left an attribute unmentioned."""

    heard: Heard
    opening_size: int
    chances_to_volunteer: int
    volunteered: int
    questions: int
    lost_patience: bool
    left: bool
    told: bool
    finished: bool
    rating: float | None
    oddity: str | None
    """How the customer broke the rules of the simulation, if they did."""


def evidence_of(dialogue: Dialogue) -> Evidence:
    """What was said, and the goal, rating and `details["right"]` where they were recorded."""
    catalog, goal = dialogue.catalog, dialogue.goal
    attribute_of = catalog.attribute_of
    stated = {attribute_of[value]: value for value in dialogue.opening_ids}
    oddity = None if 0 in stated and len(stated) <= 2 else "opened in a way that simulated customers never do"
    mentioned, answers, chances, volunteered = set(stated), [], 0, 0
    for turn in dialogue.turns:
        added = turn.volunteered
        if turn.answer is None:
            if turn.unsure and turn.action is not None:
                mentioned.add(turn.action)
        elif (attribute := attribute_of[turn.answer]) not in stated:
            answers.append(turn.answer)
            mentioned.add(attribute)
            if len(mentioned) < len(catalog.attributes):
                chances += 1
                volunteered += added is not None and attribute_of[added] not in mentioned
        elif stated[attribute] != turn.answer:
            oddity = "contradicted their own statement"
        if added is not None:
            mentioned.add(attribute_of[added])
            if stated.setdefault(attribute_of[added], added) != added:
                oddity = "contradicted their own statement"
    if goal is not None and any(catalog.combinations[goal, a] != value for a, value in stated.items()):
        oddity = "stated something that their goal does not have"

    item = dialogue.recommended
    offered = None if item is None else int(catalog.combination_of[item])
    heard = Heard(tuple(sorted(stated.values())), tuple(sorted(answers)), goal, offered, dialogue.right)
    return Evidence(
        heard=heard,
        opening_size=len(dialogue.opening_ids),
        chances_to_volunteer=chances,
        volunteered=volunteered,
        questions=dialogue.questions,
        lost_patience=dialogue.lost_patience,
        left=dialogue.left,
        told=dialogue.told,
        finished=dialogue.finished,
        rating=dialogue.rating,
        oddity=oddity,
    )
