"""Estimates from a likelihood, with intervals from its profiles, which allow for every other chance."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from garden_gym._io.tables import counted
from garden_gym._support import Bools

from .._statistics import Z_95, Interval
from .likelihood import RIGHT_ANGLE, Likelihood, Point, spread
from .results import TraitEstimate, holding, not_identified, weighed

_VAGUE = 0.3


class Wanted(NamedTuple):
    """A chance to estimate: the base's value, what it is a share of, and what befell those."""

    base: float
    noun: str
    verb: str


def fit_chances(
    likelihood: Likelihood, wanted: Mapping[str, Wanted]
) -> tuple[dict[str, TraitEstimate], dict[str, float]]:
    """The estimates, and the value to use for every chance.

    In the order of `wanted`, what the log leaves open takes the base's value and the rest is fitted again.
    So the population still explains the log. The intervals assume nothing of the base.
    """
    top = whole = _Profiles(likelihood, likelihood.peak(), np.ones(len(likelihood.names), np.bool_))
    traits = {}
    for name, one in wanted.items():
        at = likelihood.names.index(name)
        traits[name] = alone = whole.judge(at, one)
        if alone.status == "estimated":
            continue
        if top is not whole and (given := top.judge(at, one)).status == "estimated":
            words = f"{given.evidence}, if what is assumed holds"
            traits[name] = replace(given, interval=whole.interval(at), evidence=words)
        else:
            top = top.fixing(at, one.base)
    values = dict(zip(likelihood.names, map(_chance, top.peak.angles), strict=True))
    for name, trait in traits.items():
        if trait.status == "estimated" and trait.interval:
            value = values[name]
            traits[name] = replace(trait, estimate=value, used=value, interval=holding(trait.interval, value))
    return traits, values


def _chance(angle: float) -> float:
    return round(math.sin(angle) ** 2, 6)


class _Profiles:
    """How far the likelihood falls when one angle leaves the peak and the other `free` ones follow."""

    def __init__(self, likelihood: Likelihood, peak: Point, free: Bools) -> None:
        self._likelihood, self.peak, self._free = likelihood, peak, free
        self._curvature = likelihood.curvature(peak)
        self._spread = spread(self._curvature, free)
        # The slope is 0 at either end, so a climb that started there would stay.
        self._margin = (np.abs(self._curvature.diagonal()) + 100) ** -0.5

    def judge(self, at: int, wanted: Wanted) -> TraitEstimate:
        counts = self.peak.counts[:, at]
        if not (cases := round(counts.sum())):
            return not_identified(wanted.base, f"no {wanted.noun} bears on it")
        low, high = interval = self.interval(at)
        halfway = (np.arcsin(np.sqrt(interval)) + self.peak.angles[at]) / 2
        farther = halfway[np.abs(halfway - self.peak.angles[at]).argmax()]
        if low <= wanted.base <= high and self._fall(at, farther) < 0.1:  # A parabola falls by 0.98 there.
            return not_identified(wanted.base, f"the log allows anything from {low:.2f} to {high:.2f}")
        hidden = not np.allclose(self._likelihood.at(self.peak.angles + 0.1).counts[:, at], counts, atol=0.01)
        words = f"{'about ' * hidden}{counts[0]:,.0f} of {counted(cases, wanted.noun)} {wanted.verb}"
        return weighed(_chance(self.peak.angles[at]), interval, cases, words, base=wanted.base, widest=_VAGUE)

    def interval(self, at: int) -> Interval:
        return self._end(at, 0.0), self._end(at, RIGHT_ANGLE)

    def fixing(self, at: int, chance: float) -> _Profiles:
        free = self._free & (np.arange(len(self._free)) != at)
        start = self._moved(at, math.asin(math.sqrt(chance))).angles
        return _Profiles(self._likelihood, self._likelihood.climb(start, free), free)

    def _end(self, at: int, bound: float) -> float:
        start = float(self.peak.angles[at])
        room = abs(bound - start)
        inside, outside, tried = 0.0, math.inf, min(Z_95 * math.sqrt(self._spread[at, at]), room)
        for step in range(20):
            fall = self._fall(at, angle := start + math.copysign(tried, bound - start))
            inside, outside = (tried, outside) if fall < Z_95 else (inside, tried)
            if abs(fall - Z_95) < 0.02 or inside == room or outside - inside < 1e-4:
                break
            tried = min(tried * Z_95 / max(fall, 0.1), room)
            if outside < math.inf and (step > 2 or not inside < tried < outside):
                tried = (inside + outside) / 2
        return _chance(angle)

    def _fall(self, at: int, angle: float) -> float:
        """In standard errors."""
        return math.sqrt(2 * max(self.peak.height - self._moved(at, angle).height, 0))

    def _moved(self, at: int, angle: float) -> Point:
        others, angles = self._free & (np.arange(len(self._free)) != at), self.peak.angles
        following = (self._spread[at] / self._spread[at, at] * (angle - angles[at])).clip(-0.3, 0.3)
        start = np.where(others, (angles + following).clip(self._margin, RIGHT_ANGLE - self._margin), angles)
        start[at] = angle
        return self._likelihood.climb(start, others, self._curvature)
