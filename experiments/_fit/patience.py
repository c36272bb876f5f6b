"""Patience, by the Kaplan-Meier estimator: whoever stayed tolerates at least what they were asked."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from garden_gym import Population
from garden_gym._io.tables import counted
from garden_gym._support import Floats

from .evidence import Evidence
from .results import MIDDLE_95, MIN_CASES, TraitEstimate, holding

_DRAWS = 4000


@dataclass(frozen=True)
class Patience:
    """`shares` has the share of each *group*: patience 0, 1, ..., `tested` - 1, and then all the rest.

    `draws` are plausible values of `shares`, one a row. `rest` spreads the last group over levels, as
    the base population does.
    """

    shares: Floats
    draws: Floats
    rest: dict[int | None, float]
    report: dict[str, TraitEstimate]
    note: str | None

    @property
    def tested(self) -> int:
        """How many levels the log measured."""
        return len(self.shares) - 1

    def levels(self, group: int) -> dict[int | None, float]:
        """A group's levels of patience, with their shares of the whole population."""
        within: dict[int | None, float] = {group: 1.0} if group < self.tested else self.rest
        return {level: share * float(self.shares[group]) for level, share in within.items()}

    def group_name(self, group: int) -> str:
        """Such as "2" or "3+"."""
        return f"{group}{'+' if group == self.tested else ''}"

    def membership(self, questions: int, lost_patience: bool) -> Floats:
        """The chance of each group, for a customer who left at this question or stayed through it."""
        groups = np.arange(self.tested + 1)
        level = min(questions - lost_patience, self.tested)
        chances: Floats = self.shares * (groups == level if lost_patience else groups >= level)
        return chances / float(chances.sum())


def fit_patience(evidence: Sequence[Evidence], base: Population, rng: np.random.Generator) -> Patience:
    """Only a question without an answer counts as impatience; running out of turns does not."""
    questions = np.array([one.questions for one in evidence])
    lost = np.array([one.lost_patience for one in evidence])
    # Entry k is about question k + 1, which tests whether patience is exactly k.
    asked = np.bincount(questions)[::-1].cumsum()[::-1][1:]
    left = np.bincount(questions[lost] - 1, minlength=len(asked))
    tested = int((asked >= MIN_CASES).sum())
    shares, rest = _shares(left[:tested] / asked[:tested]), _base_from(base, tested) or {tested: 1.0}

    # A short log still gets its figures reported, though the population does not use them.
    shown = tested or len(asked)
    estimates = _shares(left[:shown] / asked[:shown])
    draws = _shares(rng.beta(left[:shown] + 0.5, (asked - left)[:shown] + 0.5, (_DRAWS, shown)))
    ends = np.quantile(draws, MIDDLE_95, axis=0)
    report = {}
    for k in range(shown + 1 if shown else 0):
        last, at = k == shown, min(k, shown - 1)
        of = f"of {counted(int(asked[at]), 'customer')}"
        words = f"{asked[at] - left[at]:,} {of} stayed for" if last else f"{left[at]:,} {of} left at"
        from_base = sum(s for level, s in rest.items() if level == k or (last and _reaches(level, k)))
        report[f"{k}{'+' if last else ''}"] = TraitEstimate(
            status="estimated" if tested else "too little data",
            estimate=float(estimates[k]),
            interval=holding(ends[:, k], estimates[k]),
            used=float(shares[k]) if tested else from_base,
            cases=int(asked[at]),
            evidence=f"{words} question {at + 1}",
        )
    reached = int(asked[tested]) if tested < len(asked) else 0
    note = _note(tested, reached, rest, base) if shares[-1] > 0 else None
    return Patience(shares, draws if tested else np.ones((_DRAWS, 1)), rest, report, note)


def _shares(hazards: Floats) -> Floats:
    ones = np.ones((*hazards.shape[:-1], 1))
    reaching = np.concatenate([ones, np.cumprod(1 - hazards, axis=-1)], axis=-1)
    shares: Floats = reaching * np.concatenate([hazards, ones], axis=-1)
    return shares


def _reaches(patience: int | None, level: int) -> bool:
    return patience is None or patience >= level


def _base_from(base: Population, level: int) -> dict[int | None, float]:
    """The base's patience among those with at least `level`. Empty if it has nobody so patient."""
    weights: dict[int | None, float] = {}
    for kind, weight in zip(base.types, base.weights, strict=True):
        if weight > 0 and _reaches(kind.patience, level):
            weights[kind.patience] = weights.get(kind.patience, 0.0) + weight
    total = math.fsum(weights.values())
    return {patience: weight / total for patience, weight in weights.items()}


def _note(tested: int, reached: int, rest: dict[int | None, float], base: Population) -> str:
    who = f"Only {counted(reached, 'customer')} got" if reached else "Nobody got"
    spread = ", ".join(f"{'unlimited' if k is None else k} ({share:.0%})" for k, share in rest.items())
    if _base_from(base, tested):
        source = f"as in the base population, {base.name}"
    else:
        source = f"the least that the log shows, since nobody in {base.name} is as patient"
    if not tested:
        verdict = "has too little data" if reached else "is not identified"
        return f"{who} a question, so patience {verdict}. It is set to {spread}, {source}."
    return (
        f"{who} question {tested + 1}, so the log does not test the levels of patience from {tested} up. "
        f"Those customers are given {spread}, {source}."
    )
