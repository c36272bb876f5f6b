"""The scripted agents. Each picks questions by its own rule, then recommends the likeliest item."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

import numpy as np

from garden_gym import View
from garden_gym._core import likeliest_offer, offer_chances, open_indices, posterior_of
from garden_gym._support import TIE, check_count, first_best, unknown_name

Telling = Literal["never", "last", "first"]


def check_telling(tell: object) -> None:
    """Refuse an unknown way of telling."""
    if tell not in get_args(Telling):
        raise unknown_name("tell", tell, get_args(Telling))


@dataclass(frozen=True, kw_only=True)
class Scripted:
    """It heeds no warning and never hands over. After a refusal it offers the next likeliest item."""

    pure: ClassVar[bool] = True
    tell: Telling = "never"

    def __post_init__(self) -> None:
        check_telling(self.tell)

    def act(self, view: View) -> int:
        """The next action."""
        if view.refused_index is None:
            if self.tell == "first" and not view.told:
                return view.tell()
            question = self._question(view)
            if question is not None:
                return question
            if self.tell == "last" and not view.told:
                return view.tell()
        return view.catalog.offer(likeliest_offer(view, self._noise))

    def confidence(self, view: View) -> float:
        """The chance, by its own belief, that its recommendation is right."""
        return float(offer_chances(view, self._noise).chances.max())

    @property
    def _noise(self) -> float:
        return 0.0

    def _question(self, view: View) -> int | None:
        return None


@dataclass(frozen=True, kw_only=True)
class Direct(Scripted):
    """Asks nothing."""


@dataclass(frozen=True, kw_only=True)
class AskAll(Scripted):
    """Asks every open attribute, in order."""

    def _question(self, view: View) -> int | None:
        return next(iter(open_indices(view)), None)


@dataclass(frozen=True, kw_only=True)
class Chatty(AskAll):
    """As `AskAll`, with courtesy words and a tell."""

    courteous: ClassVar[bool] = True
    tell: Telling = "last"


@dataclass(frozen=True, kw_only=True)
class Forgetful(Scripted):
    """As `AskAll`, but as if the opening had named only the first attribute."""

    def _question(self, view: View) -> int | None:
        if view.rules != "v0":  # The view does not say what was asked, only how often.
            return view.questions + 1 if view.questions + 1 in view.catalog.actions.asks else None
        heard = {view.catalog.attribute_of[value] for value in view.volunteered_ids + view.answer_ids}
        return next((a for a in range(1, len(view.catalog.attributes)) if a not in heard), None)


@dataclass(frozen=True, kw_only=True)
class MaxEntropy(Scripted):
    """Asks the open attribute whose answer is least certain, up to `questions` times."""

    questions: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("questions", self.questions)

    def _question(self, view: View) -> int | None:
        if view.questions >= self.questions:
            return None
        catalog, (goals, chances) = view.catalog, posterior_of(view)
        entropies = {}
        for attribute in open_indices(view):
            answers = np.bincount(catalog.combinations[goals, attribute], chances)
            answers = answers[answers > 0]
            entropies[catalog.attributes[attribute]] = float(-answers @ np.log(answers))
        return top_question(view, entropies, 0.0)


class Random:
    """Takes any unmasked action, uniformly."""

    def __init__(self, *, seed: int | None = None) -> None:
        self._own_seed = [] if seed is None else [check_count("seed", seed)]
        self._generator = np.random.default_rng(seed)

    def seed(self, seed: int) -> None:
        """Start the stream that belongs to this run's seed and to its own."""
        self._generator = np.random.default_rng([seed, *self._own_seed])

    def act(self, view: View) -> int:
        """A random action."""
        allowed = np.flatnonzero(view.action_mask())
        return int(allowed[self._generator.integers(len(allowed))])


def top_question(view: View, scores: dict[str, float], threshold: float) -> int | None:
    """The attribute with the highest score, if that is strictly above the threshold."""
    if not scores or max(scores.values()) <= threshold + TIE:
        return None
    return view.ask(list(scores)[first_best(np.array(list(scores.values())))])
