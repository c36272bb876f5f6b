"""What an evaluation returns."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from garden_gym import AgentError, Catalog, Population
from garden_gym._io.tables import counted
from garden_gym._support import Floats

from .._output import stamp
from .._salvage import mishaps
from .._statistics import Interval, estimate, share_interval
from .measures import Measures

UNNAMED = "(unnamed)"
"""Shown for the agent of a log that names none."""

_SHARES = {
    "success",
    "left",
    "untold",
    "repeated",
    "accuracy",
    "wrong_item",
    "wrong_by_answer",
    "wrong_by_agent",
    "handed_over",
    "refused",
    "first_success",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class AgentResult:
    """One agent's means, defined in docs/evaluation.md. Those that do not apply or are unknown are NaN.

    A sampled result has its number of `episodes`, and 95% `intervals` by the name of the measure.
    """

    agent: str
    method: Literal["exact", "sampled"]
    satisfaction: float
    regret: float
    success: float
    left: float
    questions: float
    question_cost: float
    untold: float
    repeated: float
    confidence: float
    accuracy: float
    wrong_item: float
    wrong_by_answer: float
    wrong_by_agent: float
    initiative_entropy: float
    rating: float
    episodes: int | None
    intervals: Mapping[str, Interval]
    handed_over: float = 0.0
    refused: float = 0.0
    first_success: float = math.nan

    def __repr__(self) -> str:
        return f"<AgentResult {_summary(self)}>"


@dataclass(frozen=True, kw_only=True)
class Difference:
    """How much more `agent` satisfies than `other`, over the same sampled customers."""

    agent: str
    other: str
    difference: float
    interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class Script:
    """The best simple script of a leaderboard: its name among the results, and what it does."""

    agent: str
    description: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation:
    """Results in the order given. `evaluation["voi"]` finds one by name.

    Beyond the solver's budget `optimum` is None, and regret is measured against the upper of
    `optimum_bounds`. `notes` says wherever the method had to change.
    """

    catalog: Catalog
    population: Population | None
    max_turns: int
    seed: int | None
    optimum: float | None
    optimum_bounds: Interval | None
    results: tuple[AgentResult, ...]
    differences: tuple[Difference, ...] = ()
    notes: tuple[str, ...] = ()
    errors: tuple[AgentError, ...] = ()
    interrupted: bool = False
    best_script: Script | None = None

    @property
    def regret_against(self) -> Literal["optimum", "upper bound"] | None:
        """What each `regret` is the distance to."""
        if self.optimum_bounds is None:
            return None
        return "upper bound" if self.optimum is None else "optimum"

    def __getitem__(self, agent: str) -> AgentResult:
        return {result.agent: result for result in self.results}[agent]

    def __repr__(self) -> str:
        heading = self.catalog.name + (f" with {self.population.name} customers" if self.population else "")
        if self.optimum is not None:
            heading += f", optimum {self.optimum:.4f}"
        elif self.optimum_bounds is not None:
            heading += f", optimum at most {math.ceil(self.optimum_bounds[1] * 1e4) / 1e4:.4f}"
        lines = [f"<Evaluation on {heading}", *map(_summary, self.results)]
        lines += [f"{error.agent}: failed, see .errors" for error in self.errors]
        if self.notes:
            lines.append(f"see .notes ({len(self.notes)})")
        return "\n  ".join(lines) + ">"

    def to_dict(self) -> dict[str, Any]:
        """What `garden-gym evaluate --json` prints."""
        return stamp(self.catalog, self.population, self.seed) | {
            "max_turns": self.max_turns,
            "optimum": self.optimum,
            "optimum_bounds": self.optimum_bounds,
            "regret_against": self.regret_against,
            "results": [
                {key: None if value != value else value for key, value in asdict(result).items()}
                for result in self.results
            ],
            "best_script": self.best_script and asdict(self.best_script),
            "differences": [asdict(difference) for difference in self.differences],
            "notes": list(self.notes),
            **mishaps(self.errors, self.interrupted),
        }


def _summary(result: AgentResult) -> str:
    parts = []
    for name in ("rating" if math.isnan(result.satisfaction) else "satisfaction", "regret"):
        value, interval = getattr(result, name), result.intervals.get(name)
        if interval is not None:
            parts.append(f"{name} {value:.3f} ±{(interval[1] - interval[0]) / 2:.3f}")
        elif not math.isnan(value):
            parts.append(f"{name} {value:.4f}")
    parts.append("exact" if result.episodes is None else counted(result.episodes, "dialogue"))
    return f"{result.agent or UNNAMED}: {', '.join(parts)}"


def exact_result(agent: str, rows: Floats, chances: Floats, best: float) -> AgentResult:
    """The result from rows of `Measures` with their chances."""
    mass, sums = chances @ ~np.isnan(rows), chances @ np.nan_to_num(rows)
    means = {
        name: total / weight if weight else math.nan
        for name, total, weight in zip(Measures._fields, sums.tolist(), mass.tolist(), strict=True)
    }
    regret = best - means["satisfaction"]
    regret = 0.0 if abs(regret) < 1e-12 else regret
    return AgentResult(agent=agent, method="exact", regret=regret, episodes=None, intervals={}, **means)


def sampled_result(agent: str, rows: Floats, best: float) -> AgentResult:
    """The result from one row of `Measures` per dialogue."""
    means, intervals = {}, {}
    for name, column in zip(Measures._fields, rows.T, strict=True):
        means[name], interval = estimate(column)
        if interval is not None:
            cases = int((~np.isnan(column)).sum())
            intervals[name] = share_interval(means[name], cases) if name in _SHARES else interval
    if "satisfaction" in intervals and not math.isnan(best):
        intervals["regret"] = best - intervals["satisfaction"][1], best - intervals["satisfaction"][0]
    regret = best - means["satisfaction"]
    return AgentResult(
        agent=agent, method="sampled", regret=regret, episodes=len(rows), intervals=intervals, **means
    )
