"""How customers talk: extra, volunteer and noise."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from garden_gym import Catalog
from garden_gym._core import ValueIds, posterior
from garden_gym._io.tables import counted
from garden_gym._support import Floats

from .._statistics import is_significant, share_interval
from .evidence import Evidence, Heard
from .results import TraitEstimate, not_identified, weighed

_LIKELIHOOD_DROP = 1.9207  # Half of the 95% point of chi-square with one degree of freedom.
_GRID = 201
_BLOCK = 4096


def fit_extra(evidence: Sequence[Evidence], catalog: Catalog, base: float) -> TraitEstimate:
    """The share of openings that name a second attribute."""
    sizes = [one.opening_size for one in evidence if one.opening_size]
    if len(catalog.attributes) == 1:
        return not_identified(base, "the catalog has one attribute")
    if not sizes:
        return not_identified(base, "no opening names an attribute")
    return _share(sum(size > 1 for size in sizes), len(sizes), "opening", "named a second attribute", base)


def fit_volunteer(evidence: Sequence[Evidence], base: float) -> TraitEstimate:
    """The share of answers that brought up another attribute, where one was left."""
    chances = sum(one.chances_to_volunteer for one in evidence)
    if not chances:
        return not_identified(base, "no answer was given while another attribute was still open")
    return _share(sum(one.volunteered for one in evidence), chances, "answer", "added an attribute", base)


def fit_noise(evidence: Sequence[Evidence], catalog: Catalog, base: float) -> TraitEstimate:
    """The likeliest chance of a wrong answer, summing over the catalog wherever the goal is unknown."""
    likelihood = _NoiseLikelihood(catalog, Counter(one.heard for one in evidence if one.heard.answers))
    if not likelihood.answers:
        return not_identified(base, "no question about something new was answered")
    # Without goals, answers that are mostly wrong can look just like answers that are mostly right.
    highest = 1.0 if likelihood.checked else 1 - 1 / max(catalog.sizes)
    grid = np.linspace(0, highest, _GRID)
    heights = likelihood(grid)
    if np.isfinite(heights).all() and np.ptp(heights) < 1e-9 * likelihood.answers:
        return not_identified(base, "without goals, wrong answers look like right ones in this catalog")
    near = np.flatnonzero(heights >= heights.max() - _LIKELIHOOD_DROP)
    grid = np.linspace(grid[max(near[0] - 1, 0)], grid[min(near[-1] + 1, _GRID - 1)], 2 * _GRID)
    heights = likelihood(grid)
    plausible = grid[heights >= heights.max() - _LIKELIHOOD_DROP]
    words = f"{counted(likelihood.answers, 'answer')}, {likelihood.checked:,} of them with a known goal"
    interval = round(plausible[0], 5), round(plausible[-1], 5)
    return weighed(round(grid[heights.argmax()], 5), interval, likelihood.answers, words, base=base)


def popularity_is_off(statements: Iterable[ValueIds], catalog: Catalog, repeats: float) -> bool:
    """Whether the values with which customers open are at odds with the catalog's popularities."""
    size = catalog.sizes[0]
    firsts = [min(stated) for stated in statements if stated and min(stated) < size]
    seen = np.bincount(np.array(firsts, dtype=np.int64), minlength=size)
    expected = len(firsts) * np.bincount(catalog.combinations[:, 0], catalog.prior, size)
    common = expected >= 5
    statistic = ((seen - expected)[common] ** 2 / expected[common]).sum()
    return is_significant(float(statistic) / repeats, min(int(common.sum()), size - 1))


def _share(hits: int, cases: int, noun: str, verb: str, base: float) -> TraitEstimate:
    words = f"{hits:,} of {counted(cases, noun)} {verb}"
    return weighed(hits / cases, share_interval(hits / cases, cases), cases, words, base=base)


class _NoiseLikelihood:
    """A dialogue with n answers has the chance Σ_k c_k noise^k (1 - noise)^(n - k), for k wrong ones."""

    def __init__(self, catalog: Catalog, dialogues: Counter[Heard]) -> None:
        self._catalog = catalog
        self.answers = self.checked = 0
        by_length: dict[int, Counter[tuple[float, ...]]] = defaultdict(Counter)
        for heard, times in dialogues.items():
            answers = [value for value in heard.answers if catalog.sizes[catalog.attribute_of[value]] > 1]
            goal = heard.offered if heard.goal is None and heard.right else heard.goal
            if answers and (terms := self._terms(heard, answers, goal)):
                by_length[len(answers)][terms] += times
                self.answers += times * len(answers)
                self.checked += times * len(answers) * (goal is not None)
        self._tables = [
            (np.array(list(rows)), np.array(list(rows.values()), dtype=np.float64))
            for rows in by_length.values()
        ]

    def __call__(self, noise: Floats) -> Floats:
        """The log-likelihood at each level of noise, up to a constant."""
        total = np.zeros(len(noise))
        for terms, times in self._tables:
            wrong = np.arange(terms.shape[1])[:, None]
            powers = noise**wrong * (1 - noise) ** wrong[::-1]
            for start in range(0, len(terms), _BLOCK):
                with np.errstate(divide="ignore"):
                    heights = np.log(terms[start : start + _BLOCK] @ powers)
                total += (times[start : start + _BLOCK, None] * heights).sum(axis=0)
        return total

    def _terms(self, heard: Heard, answers: list[int], goal: int | None) -> tuple[float, ...]:
        """The c_k, scaled. There are none if no combination fits what the customer stated."""
        catalog = self._catalog
        attributes = [catalog.attribute_of[value] for value in answers]
        if goal is not None:
            misses = int((catalog.combinations[goal, attributes] != answers).sum())
            return tuple(float(k == misses) for k in range(len(answers) + 1))
        goals, chances = posterior(catalog, heard.stated, (), 0.0)
        if not set(heard.stated) <= set(catalog.combinations[goals[0]].tolist()):
            return ()
        if heard.right is False:
            goals, chances = goals[goals != heard.offered], chances[goals != heard.offered]
        if not len(goals):
            return ()
        wrong = catalog.combinations[goals[:, None], attributes] != answers
        logs = np.log(chances) - wrong @ [math.log(catalog.sizes[a] - 1) for a in attributes]
        terms = np.bincount(wrong.sum(axis=1), np.exp(logs - logs.max()), len(answers) + 1)
        return tuple(terms.tolist())
