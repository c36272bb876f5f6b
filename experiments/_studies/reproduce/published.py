"""A finding: the published figures beside ours, and the test that decides whether it holds."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

from ..._evaluate import AgentResult
from ..._statistics import Interval

Unit = Literal["share", "score", "index", "count"]
Fitted = Literal["fitted", "follows from fitted", "not fitted"]


@dataclass(frozen=True)
class Quantity:
    """One figure, with a 95% `interval` where it was sampled and has one.

    It is "fitted" if the shop's popularities, presets or agents were chosen to match the published one.
    """

    label: str
    published: str
    ours: float
    unit: Unit = "score"
    method: Literal["exact", "sampled"] = "exact"
    interval: Interval | None = None
    fitted: Fitted = "not fitted"

    def text(self, value: float | None = None) -> str:
        """Our figure, or another in its unit, for people."""
        value = self.ours if value is None else value
        if math.isnan(value):
            return "undefined"
        style = {"share": ".1%", "score": "+.3f", "index": ".3f", "count": ".0f"}[self.unit]
        return format(round(value, 6) + 0.0, style).replace("-", "−")

    def precision(self) -> str:
        """The interval, or why there is none."""
        if self.interval is not None:
            low, high = map(self.text, self.interval)
            return "no spread" if low == high else f"{low} to {high}"
        return "exact" if self.method == "exact" else "one sample"


@dataclass(frozen=True)
class Check:
    """One condition of a finding's test."""

    condition: str
    holds: bool


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A published claim. It holds if all of its `checks` do."""

    number: int
    name: str
    figures: tuple[Quantity, ...]
    checks: tuple[Check, ...]
    remark: str = ""

    @property
    def holds(self) -> bool:
        """Whether the claim passed its test."""
        return all(check.holds for check in self.checks)

    @property
    def fitted(self) -> Fitted | Literal["partly fitted"]:
        """What all of its figures are, or "partly fitted" if they differ."""
        kinds = {figure.fitted for figure in self.figures}
        return "partly fitted" if len(kinds) > 1 else next(iter(kinds), "not fitted")

    def to_dict(self) -> dict[str, Any]:
        """The finding as plain data."""
        summary = {"number": self.number, "name": self.name, "holds": self.holds, "fitted": self.fitted}
        return summary | {"test": " ".join(check.condition for check in self.checks)} | asdict(self)


NAMES = (
    "Selective asking lifts success",
    "Asking everything drives customers away and does worse than asking nothing",
    "VOI 0.1 satisfies less than direct; VOI 0.2 + tell is first on both measures",
    "Telling changes satisfaction, not success",
    "The two measures rank differently",
    "The forgetful agent repeats a question",
    "Initiative entropy describes the dialogue, not the agent",
    "Simulators misrank the seven agents",
    "Easy simulators expose no planning failure, and ideal no communication failure",
    "The zero-shot judge puts direct first and overrates courtesy",
    "The judge calibrated on 200 rated dialogues ranks better",
    "A trusting agent is overconfident",
    "With unlimited patience ask-all recovers but still satisfies less than VOI",
    "Induced metrics separate agents with equal success, and catch forgetful",
    "Trial and error loses to a fixed policy; a user model wins",
    "A reward model learns only what its labellers care about",
)


def finding(number: int, figures: list[Quantity], checks: dict[str, bool], remark: str = "") -> Finding:
    """The finding with this number."""
    tests = tuple(Check(condition, bool(holds)) for condition, holds in checks.items())
    return Finding(number=number, name=NAMES[number - 1], figures=tuple(figures), checks=tests, remark=remark)


def measured(
    label: str, published: str, result: AgentResult, measure: str, fitted: Fitted = "not fitted"
) -> Quantity:
    """One measure of an agent's result."""
    units: dict[str, Unit] = {"satisfaction": "score", "initiative_entropy": "index"}
    value, interval = getattr(result, measure), result.intervals.get(measure)
    return Quantity(label, published, value, units.get(measure, "share"), result.method, interval, fitted)
