"""A suite's result, and how marks become scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, get_args

import numpy as np

from garden_gym import AgentError
from garden_gym._support import Floats

from .._output import stamp
from .._salvage import mishaps
from .._statistics import Interval, margin_of_mean
from .entrants import Entrant
from .levels import Level
from .marking import Mark, Method, Scale
from .over_runs import interquartile_mean

Marks = Mapping[tuple[str, str], Mark]
"""By the names of the level and the run."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """An agent on one task, or on the test shops. The figures are None unless `method` is exact or sampled.

    `runs` has each run's score. Over several, the figures are interquartile means and `interval` (of the
    score) is the bootstrap's. For one sampled run, it is that of the sample.
    """

    agent: str
    method: Method
    runs: tuple[float, ...]
    satisfaction: float | None = None
    regret: float | None = None
    score: float | None = None
    interval: Interval | None = None
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class Column:
    """One task, or the test shops together, whose `floor` and `optimum` are then means."""

    name: str
    skill: str
    id: str
    shops: int
    floor_agent: str
    floor: float
    optimum: float
    fingerprints: tuple[dict[str, str], ...]
    results: tuple[Result, ...]

    def __getitem__(self, agent: str) -> Result:
        return {result.agent: result for result in self.results}[agent]


@dataclass(frozen=True, kw_only=True)
class Summary:
    """`iqm` is the interquartile mean of all the agent's scores. It is None if any is missing."""

    agent: str
    reference: bool
    runs: int
    iqm: float | None
    interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class Scorecard:
    """Scores on the skill `tasks` and the `test_shops`: 0 is the floor, and 1 the optimum."""

    tasks: tuple[Column, ...]
    test_shops: Column | None
    agents: tuple[Summary, ...]
    seed: int
    resumed: int
    notes: tuple[str, ...]
    errors: tuple[AgentError, ...]
    interrupted: bool

    @property
    def columns(self) -> tuple[Column, ...]:
        """The tasks, then the test shops."""
        return (*self.tasks, self.test_shops) if self.test_shops else self.tasks

    def scores(self) -> dict[str, Floats]:
        """By agent, an array of runs × `columns`, as rliable takes it. A missing score is NaN."""
        return {own.agent: _table(self.columns, own.agent) for own in self.agents}

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data."""
        return {
            **stamp(None, None, self.seed),
            "rules": "v1",
            "tasks": list(map(asdict, self.tasks)),
            "test_shops": self.test_shops and asdict(self.test_shops),
            "agents": list(map(asdict, self.agents)),
            "columns": [column.name for column in self.columns],
            "scores": {agent: table.tolist() for agent, table in self.scores().items()},
            "resumed": self.resumed,
            "notes": list(self.notes),
            **mishaps(self.errors, self.interrupted),
        }

    def __repr__(self) -> str:
        return f"<Scorecard of {[own.agent for own in self.agents]} on {[c.name for c in self.columns]}>"


def make_column(
    scales: Mapping[Level, Scale], entrants: Sequence[Entrant], marks: Marks, seed: int
) -> Column:
    """Shops are averaged before they are scaled, since in some the floor is as good as the optimum."""
    levels, scale = list(scales), Scale(*np.mean(list(scales.values()), axis=0).tolist())
    task, unfinished = levels[0].task, Mark("unfinished")
    tables = (
        [[marks.get((level.name, run.name), unfinished) for level in levels] for run in entrant.runs]
        for entrant in entrants
    )
    return Column(
        name=task.name if task else "test-shops",
        skill=task.skill if task else "carrying over to unseen shops",
        id=task.id if task else "GardenShopGenerated-v1",
        shops=len(levels),
        floor_agent=(task and task.floor) or "the likeliest item at once",
        **scale._asdict(),
        fingerprints=tuple(
            {"catalog": level.shop.catalog.fingerprint, "population": level.shop.population.fingerprint}
            for level in levels
        ),
        results=tuple(_result(e.name, table, scale, seed) for e, table in zip(entrants, tables, strict=True)),
    )


def summarize(entrant: Entrant, columns: Sequence[Column], seed: int) -> Summary:
    """Over all columns."""
    scores = _table(columns, entrant.name)
    iqm, interval = (None, None) if np.isnan(scores).any() else interquartile_mean(scores, seed)
    return Summary(
        agent=entrant.name, reference=entrant.reference, runs=len(entrant.runs), iqm=iqm, interval=interval
    )


def _result(agent: str, marks: list[list[Mark]], scale: Scale, seed: int) -> Result:
    """From runs × shops."""
    worst = max((mark for row in marks for mark in row), key=lambda mark: get_args(Method).index(mark.method))
    means = np.array([[mark.satisfaction for mark in row] for row in marks], dtype=np.float64).mean(axis=1)
    runs = tuple(map(scale.score, means.tolist()))
    if worst.satisfaction is None:
        return Result(agent=agent, method=worst.method, runs=runs, note=worst.note)
    satisfaction, interval = interquartile_mean(means[:, None], seed)
    if interval is None and worst.method == "sampled":
        margin = margin_of_mean([(mark.margin, mark.dialogues) for mark in marks[0]])
        interval = satisfaction - margin, satisfaction + margin
    return Result(
        agent=agent,
        method=worst.method,
        runs=runs,
        satisfaction=satisfaction,
        regret=scale.optimum - satisfaction,
        score=scale.score(satisfaction),
        interval=interval and (scale.score(interval[0]), scale.score(interval[1])),
        note=worst.note,
    )


def _table(columns: Sequence[Column], agent: str) -> Floats:
    return np.array([column[agent].runs for column in columns], dtype=np.float64).T
