"""A likelihood over chances, and where it is highest.

A *story* lists the chances that came true, and those that did not, in one way that something could have
happened. What was seen is a weighted sum of stories, and a log is a product of such sums.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from garden_gym._support import Bools, Floats

Story = tuple[tuple[str, bool], ...]
Stories = Mapping[Story, float]

RIGHT_ANGLE = np.pi / 2
_EDGE = 1e-7
_DAMPING = 0.1  # A fortieth of the curvature that one observation gives.
_LONGEST_STEP = 0.3


class Point(NamedTuple):
    """The log-likelihood at some angles. `counts` has how often each chance came true, and did not."""

    angles: Floats
    height: float
    counts: Floats
    shares: Floats
    """Of each story within its sum."""


class Likelihood:
    """A chance is the squared sine of an *angle*, so a peak at 0 or 1 is as smooth as any other."""

    def __init__(self, names: Sequence[str], seen: Iterable[tuple[Stories, int]]) -> None:
        """`seen` has each sum, with how often it occurred."""
        self.names, numbers = list(names), dict[Story, int]({(): 0})  # So an empty log is no special case.
        stories, weights, times = [np.zeros(1, np.int64)], [np.ones(1)], [0]
        for ways, count in seen:
            if count:
                stories.append(np.array([numbers.setdefault(story, len(numbers)) for story in ways]))
                weights.append(np.array(list(ways.values())))
                times.append(count)
        self._stories, self._weights = np.concatenate(stories), np.log(np.concatenate(weights))
        self._times, self._sizes = np.array(times), np.array(list(map(len, stories)))
        self._starts = self._sizes.cumsum() - self._sizes
        self._powers, column = np.zeros((2, len(numbers), len(names))), {n: at for at, n in enumerate(names)}
        for row, story in enumerate(numbers):
            for name, happened in story:
                self._powers[1 - happened, row, column[name]] += 1

    def at(self, angles: Floats) -> Point:
        """The log-likelihood, up to a constant."""
        angles = np.arcsin(np.abs(np.sin(angles))).clip(_EDGE, RIGHT_ANGLE - _EDGE)
        logs = 2 * (self._powers[0] @ np.log(np.sin(angles)) + self._powers[1] @ np.log(np.cos(angles)))
        terms = np.exp((logs[self._stories] + self._weights).clip(-700))
        sums = np.add.reduceat(terms, self._starts)
        shares = terms / sums.repeat(self._sizes)
        return Point(angles, float(self._times @ np.log(sums)), self._expected(shares) @ self._powers, shares)

    def curvature(self, point: Point) -> Floats:
        """The observed information, by Louis's formula: that of the stories, less what hiding them loses."""
        tangent, (hits, misses) = np.tan(point.angles), point.counts
        slopes = 2 * (self._powers[0] / tangent - self._powers[1] * tangent)
        weighted = (point.shares * column[self._stories] for column in slopes.T.copy())
        means = np.array([np.add.reduceat(terms, self._starts) for terms in weighted])
        lost = (slopes.T * self._expected(point.shares)) @ slopes - (means * self._times) @ means.T
        whole = 2 * (hits / np.sin(point.angles) ** 2 + misses / np.cos(point.angles) ** 2)
        information: Floats = np.diag(whole) - lost
        return information

    def peak(self) -> Point:
        """The highest point. Expectation-maximization gets near it, from the view that mistakes are rare."""
        point = self.at(np.full(len(self.names), 0.4))
        for _ in range(10):
            point = self.at(np.arctan2(*np.sqrt(point.counts + 0.5)))
        return self.climb(point.angles, np.ones(len(self.names), np.bool_))

    def climb(self, angles: Floats, free: Bools, curvature: Floats | None = None) -> Point:
        """The peak over the `free` angles, by Newton's method. Given a `curvature`, it is rough and fast."""
        point, enough = self.at(angles), 1e-8 if curvature is None else 2e-3
        for step in range(100):
            if curvature is None or step > 2:
                curvature = self.curvature(point)
            tangent, (hits, misses) = np.tan(point.angles), point.counts
            slope = 2 * (hits / tangent - misses * tangent)
            move = spread(curvature, free) @ slope
            if slope @ move < enough:
                break
            move *= min(1, _LONGEST_STEP / np.abs(move).max())
            tries = (self.at(point.angles + move / 2**halvings) for halvings in range(12))
            if better := next((tried for tried in tries if tried.height > point.height), None):
                point = better
            elif step > 2:
                break
        return point

    def _expected(self, shares: Floats) -> Floats:
        return np.bincount(self._stories, shares * self._times.repeat(self._sizes)).astype(np.float64)


def spread(curvature: Floats, free: Bools) -> Floats:
    """The inverse of the curvature among the `free` angles, made positive and finite."""
    values, vectors = np.linalg.eigh(curvature * np.outer(free, free))
    inverse: Floats = (vectors / (np.abs(values) + _DAMPING)) @ vectors.T * np.outer(free, free)
    return inverse
