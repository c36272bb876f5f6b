"""The scripted agents. Each picks questions by its own rule, then recommends the likeliest item."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from garden_gym import View
from garden_gym._core import answer_chances, open_indices, posterior_of
from garden_gym._support import TIE, check_count, check_number, first_best, unknown_name

Telling = Literal["never", "last", "first"]


@dataclass(frozen=True, kw_only=True)
class _Scripted:
    pure: ClassVar[bool] = True
    tell: Telling = "never"

    def __post_init__(self) -> None:
        if self.tell not in ("never", "last", "first"):
            raise unknown_name("tell", self.tell, ("never", "last", "first"))

    def act(self, view: View) -> int:
        """The next action."""
        if self.tell == "first" and not view.told:
            return view.tell()
        question = self._question(view)
        if question is not None:
            return question
        if self.tell == "last" and not view.told:
            return view.tell()
        return view.catalog.offer(posterior_of(view, self._noise).likeliest())

    def confidence(self, view: View) -> float:
        """The chance, by its own belief, that its recommendation is right."""
        return float(posterior_of(view, self._noise).chances.max())

    @property
    def _noise(self) -> float:
        return 0.0

    def _question(self, view: View) -> int | None:
        return None


@dataclass(frozen=True, kw_only=True)
class Direct(_Scripted):
    """Asks nothing."""


@dataclass(frozen=True, kw_only=True)
class AskAll(_Scripted):
    """Asks every open attribute, in order."""

    def _question(self, view: View) -> int | None:
        return next(iter(open_indices(view)), None)


@dataclass(frozen=True, kw_only=True)
class Chatty(AskAll):
    """As `AskAll`, with courtesy words and a tell."""

    courteous: ClassVar[bool] = True
    tell: Telling = "last"


@dataclass(frozen=True, kw_only=True)
class Forgetful(_Scripted):
    """As `AskAll`, but as if the opening had named only the first attribute."""

    def _question(self, view: View) -> int | None:
        heard = {view.catalog.attribute_of[value] for value in view.volunteered_ids + view.answer_ids}
        return next((a for a in range(1, len(view.catalog.attributes)) if a not in heard), None)


@dataclass(frozen=True, kw_only=True)
class VOI(_Scripted):
    """Asks the open attribute with the highest value of information, if that is above `threshold`.

    With the customers' `noise` it doubts answers, and its confidence is calibrated.
    """

    threshold: float = 0.1
    noise: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("noise", self.noise, 0, 1)
        if self.threshold != math.inf:
            check_number("threshold", self.threshold)

    def scores(self, view: View) -> dict[str, float]:
        """For each open attribute, how much its answer raises the chance of the right item."""
        catalog, (goals, chances) = view.catalog, posterior_of(view, self.noise)
        scores, top = {}, chances.max()
        for attribute in open_indices(view):
            size = catalog.sizes[attribute]
            best = np.zeros(size)
            np.maximum.at(best, catalog.combinations[goals, attribute] - catalog.offsets[attribute], chances)
            hit, miss = answer_chances(size, self.noise)
            if miss:
                rival = np.full(size, top)
                rival[best.argmax()] = np.partition(best, -2)[-2]
                best = np.maximum(hit * best, miss * rival)
            scores[catalog.attributes[attribute]] = max(0.0, float(best.sum() - top))
        return scores

    @property
    def _noise(self) -> float:
        return self.noise

    def _question(self, view: View) -> int | None:
        return _top_question(view, self.scores(view), self.threshold)


@dataclass(frozen=True, kw_only=True)
class MaxEntropy(_Scripted):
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
        return _top_question(view, entropies, 0.0)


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


def _top_question(view: View, scores: dict[str, float], threshold: float) -> int | None:
    if not scores or max(scores.values()) <= threshold + TIE:
        return None
    return view.ask(list(scores)[first_best(np.array(list(scores.values())))])
