"""Choosing one question by value × probability. It needs no shop."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from garden_gym import InputError
from garden_gym._support import check_number


@dataclass(frozen=True)
class VOIQuestion:
    """A question, what a useful change of decision is worth, and how likely its answer is to cause one."""

    id: str | int
    value: float
    probability: float

    def __post_init__(self) -> None:
        check_number(f"the value of question {self.id!r}", self.value)
        check_number(f"the probability of question {self.id!r}", self.probability, 0, 1)

    @property
    def score(self) -> float:
        """Its value of information."""
        return self.value * self.probability


@dataclass(frozen=True, kw_only=True)
class VOISelection:
    """The question to ask, if any, every question's score from the highest down, and the reason."""

    question: VOIQuestion | None
    scores: Mapping[str | int, float]
    reason: str


def select_voi_question(questions: Iterable[VOIQuestion], cost: float) -> VOIQuestion | None:
    """The top question if its score is strictly above `cost`, else None. Ties go to the lowest id."""
    return explain_voi_selection(questions, cost).question


def explain_voi_selection(questions: Iterable[VOIQuestion], cost: float) -> VOISelection:
    """What `select_voi_question` decides, with every score and why."""
    cost = check_number("cost", cost)
    ranked = sorted(questions, key=lambda question: (-question.score, _id_order(question)))
    scores = {question.id: question.score for question in ranked}
    if len(scores) < len(ranked):
        raise InputError("two questions share an id: give each its own")
    if not ranked:
        return VOISelection(question=None, scores=scores, reason="there are no questions")
    best = min((question for question in ranked if _equal(question.score, ranked[0].score)), key=_id_order)
    worthwhile = best.score > cost and not _equal(best.score, cost)
    verdict = "above" if worthwhile else "not above"
    reason = f"the top question, {best.id!r}, scores {best.score:g}, which is {verdict} the cost of {cost:g}"
    return VOISelection(question=best if worthwhile else None, scores=scores, reason=reason)


def _equal(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=1e-12)


def _id_order(question: VOIQuestion) -> tuple[bool, str | int]:
    return isinstance(question.id, str), question.id
