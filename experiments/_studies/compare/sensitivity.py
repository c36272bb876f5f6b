"""Varying one trait of the customers: where the ranking flips, and what a wrong assumption costs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from garden_gym import AgentError, Catalog, Customer, InputError, Population
from garden_gym._core import V1_TRAITS, check_rules
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._solver import DEFAULT_BUDGET
from garden_gym._support import check_count, check_number, unknown_name

from ..._evaluate import MAX_EPISODES, Agents, Evaluation, Progress, Script, named_agents, no_progress
from ..._output import stamp
from ..._salvage import Salvage, first_errors, mishaps
from ..._shop import Shop
from ..fixed_agents import Lineup, anchored
from ..parallel import run_all
from ..ranking import V1_AGENTS, leaders, order, ranks
from .transfer import Score, Transfer, planned_satisfaction, transfer_rows

DEFAULT_VALUES: dict[str, tuple[float, ...]] = {
    "patience": (0, 1, 2, 3, math.inf),
    "noise": (0, 0.1, 0.2, 0.3, 0.4, 0.5),
    "question_cost": (0, 0.05, 0.1, 0.15, 0.2, 0.3),
    "cares": (0, 0.25, 0.5, 0.75, 1),
    "extra": (0, 0.25, 0.5, 0.75, 1),
    "volunteer": (0, 0.25, 0.5, 0.75, 1),
    "opens": (0, 0.25, 0.5, 0.75, 1),
    "indifferent": (0, 0.1, 0.2, 0.4, 0.6),
    "catch": (0, 0.25, 0.5, 0.75, 1),
    "warn": (0, 0.25, 0.5, 0.75, 1),
    "retry": (0, 0.25, 0.5, 0.75, 1),
    "browse": (0, 0.1, 0.2, 0.3, 0.5),
    "shelf": (1, 2, 4, 6, 8),
}
DEFAULT_AGENTS = ("direct", "ask-all", *(f"voi:threshold={theta},tell=last" for theta in (0.1, 0.2, 0.4)))
MAX_VALUES = 200
_COUNTS = ("patience", "shelf")


@dataclass(frozen=True, kw_only=True)
class Flip:
    """`winner` is behind `loser` at the value `before`, and ahead of it at `after`.

    `crossing` is interpolated, and None for a count. A flip is `certain` if both gaps are exact or
    have a paired 95% interval that excludes 0.
    """

    winner: str
    loser: str
    before: float
    after: float
    crossing: float | None
    certain: bool


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """An evaluation for each of the rising `values` of one trait. Unlimited patience is `math.inf`."""

    trait: str
    values: tuple[float, ...]
    catalog: Catalog
    population: Population
    seed: int
    evaluations: tuple[Evaluation, ...]
    flips: tuple[Flip, ...]
    transfers: tuple[Transfer, ...]
    interrupted: bool = False
    best_script: Script | None = None

    @property
    def errors(self) -> tuple[AgentError, ...]:
        """Each failing agent's first error. It has no result at the values where it failed."""
        return first_errors(error for evaluation in self.evaluations for error in evaluation.errors)

    @property
    def leaders(self) -> tuple[tuple[str, ...], ...]:
        """Those in first place at each value."""
        return tuple(leaders(_satisfaction(evaluation)) for evaluation in self.evaluations)

    @property
    def notes(self) -> tuple[str, ...]:
        """Wherever the method had to change."""
        return tuple(dict.fromkeys(note for evaluation in self.evaluations for note in evaluation.notes))

    def rows(self) -> list[dict[str, Any]]:
        """One row for each value and agent."""
        return [
            {
                "trait": self.trait,
                "value": stored(value),
                "agent": result.agent,
                "rank": ranks(_satisfaction(evaluation))[result.agent],
                "method": result.method,
                "satisfaction": result.satisfaction,
                "satisfaction_low": result.intervals.get("satisfaction", (None, None))[0],
                "satisfaction_high": result.intervals.get("satisfaction", (None, None))[1],
                "success": result.success,
                "regret": result.regret,
                "optimum": evaluation.optimum,
            }
            for value, evaluation in zip(self.values, self.evaluations, strict=True)
            for result in evaluation.results
        ]

    def to_dict(self) -> dict[str, Any]:
        """What `garden-gym sweep --json` prints."""
        return stamp(self.catalog, self.population, self.seed) | {
            "max_turns": self.evaluations[0].max_turns,
            "trait": self.trait,
            "values": [stored(value) for value in self.values],
            "leaders": self.leaders,
            "results": self.rows(),
            "best_script": self.best_script and asdict(self.best_script),
            "flips": [asdict(flip) | {"after": stored(flip.after)} for flip in self.flips],
            "transfers": [
                asdict(cell) | {"assumed": stored(cell.assumed), "actual": stored(cell.actual)}
                for cell in self.transfers
            ],
            "notes": list(self.notes),
            **mishaps(self.errors, self.interrupted),
        }


def sweep(
    trait: str,
    values: Iterable[float | None] | None = None,
    *,
    agents: Agents | None = None,
    catalog: CatalogSource = "garden",
    population: PopulationSource | None = None,
    max_turns: int | None = None,
    rules: str | None = None,
    transfer: bool = True,
    episodes: int | None = None,
    seed: int = 0,
    budget: int = DEFAULT_BUDGET,
    jobs: int | None = None,
    keep_going: bool = False,
    progress: Progress = no_progress,
) -> Sweep:
    """Evaluate the same agents with `population`, its `trait` set to each value in turn.

    A trait that can differ by attribute is set for all of them. One that v0 lacks selects the v1 `rules`.
    With `transfer`, the optimal agent for each value, and for `population` itself, also meets every
    value. The work goes through joblib: `jobs` is its `n_jobs`, and `joblib.parallel_config` picks the
    backend. The result is the same for any number of workers. `keep_going` and Ctrl-C: see `evaluate`.
    """
    trait = trait.replace("-", "_")
    points = _checked_values(trait, values)
    shop = Shop.load(catalog, population, max_turns, rules_for(trait, rules))
    base = shop.population
    varied = [vary(base, trait, value) for value in points]
    named = named_agents((DEFAULT_AGENTS if base.rules == "v0" else V1_AGENTS) if agents is None else agents)
    lineup = Lineup(
        agents={name: anchored(agent) for name, agent in named.items()},
        assumed=shop,
        episodes=None if episodes is None else check_count("episodes", episodes, 1, MAX_EPISODES),
        seed=check_count("seed", seed),
        budget=check_count("budget", budget, 1),
        keep_going=keep_going,
    )
    script = lineup.best_script()
    salvage, evaluations, swaps = Salvage(), list[Evaluation](), list[list[Score]]()
    with salvage.keeping(evaluations):
        evaluations += run_all(
            [partial(lineup.meet, met) for met in varied], jobs, progress, f"varying {trait}"
        )
        if transfer:
            tasks = [
                partial(planned_satisfaction, replace(lineup, agents={}), p, varied) for p in (base, *varied)
            ]
            swaps += run_all(tasks, jobs, progress, "swapping optimal agents")
    result = Sweep(
        trait=trait,
        values=points[: len(evaluations)],
        catalog=shop.catalog,
        population=base,
        seed=lineup.seed,
        evaluations=tuple(evaluations),
        flips=tuple(sorted(_flips(trait, points, evaluations), key=lambda f: f.crossing or f.after)),
        transfers=transfer_rows(points, evaluations, swaps),
        interrupted=salvage.interrupted,
        best_script=script,
    )
    return salvage.deliver(result)


def rules_for(trait: str, rules: str | None) -> str | None:
    """The rules that a sweep of this trait needs, or None where the population may choose."""
    if trait not in V1_TRAITS:
        return rules
    if check_rules(rules or "v1") != "v1":
        raise InputError(f"the v0 rules lack the trait {trait}: leave out --rules v0")
    return "v1"


def vary(population: Population, trait: str, value: float) -> Population:
    """The population with one trait the same for everyone. For `cares`, the value is a share of each type."""
    name = f"{population.name}, {trait} {shown(value)}"
    change: dict[str, Any] = {trait: value}
    if trait in ("noise", "extra", "volunteer", *V1_TRAITS):
        return replace(population, name=name, **change)
    mixture = [({"cares": False}, 1 - value), ({"cares": True}, value)] if trait == "cares" else [(change, 1)]
    table: dict[Customer, float] = {}
    for kind, weight in zip(population.types, population.weights, strict=True):
        for traits, share in mixture:
            if share:
                changed = replace(kind, **traits)
                table[changed] = table.get(changed, 0.0) + weight * share
    return replace(population, name=name, types=list(table), weights=list(table.values()))


def shown(value: float) -> str:
    """A trait's value, for people."""
    return "unlimited" if math.isinf(value) else f"{value:g}"


def stored(value: float | None) -> float | str | None:
    """A trait's value for JSON, which has no infinity."""
    return "unlimited" if value == math.inf else value


def _checked_values(trait: str, values: Iterable[float | None] | None) -> tuple[float, ...]:
    if trait not in DEFAULT_VALUES:
        raise unknown_name("trait", trait, DEFAULT_VALUES)
    listed = list(itertools.islice(DEFAULT_VALUES[trait] if values is None else values, MAX_VALUES + 1))
    checked: set[float]
    if trait == "patience":
        checked = {math.inf if v in (None, math.inf) else check_count(trait, v) for v in listed}
    elif trait == "shelf":
        checked = {check_count(trait, v, 1) for v in listed}
    else:
        checked = {
            check_number(trait, v, 0, 1e6 if trait in ("question_cost", "browse") else 1) for v in listed
        }
    if len(checked) < 2 or len(listed) > MAX_VALUES:
        raise InputError(f"a sweep takes 2 to {MAX_VALUES} different values")
    return tuple(sorted(checked))


def _satisfaction(evaluation: Evaluation) -> dict[str, float]:
    return {result.agent: result.satisfaction for result in evaluation.results}


def _flips(trait: str, values: tuple[float, ...], evaluations: list[Evaluation]) -> Iterator[Flip]:
    scores = [_satisfaction(evaluation) for evaluation in evaluations]
    unfailing = [agent for agent in scores[0] if all(agent in score for score in scores)]
    for winner, loser in itertools.permutations(unfailing, 2):
        gaps = [score[winner] - score[loser] for score in scores]
        untied = [index for index, gap in enumerate(gaps) if order(gap, 0)]
        for low, high in itertools.pairwise(untied):
            if gaps[low] < 0 < gaps[high]:
                # The gap reaches 0 by the next value, even where that one is a tie.
                step = (values[low + 1] - values[low]) * gaps[low] / (gaps[low] - gaps[low + 1])
                yield Flip(
                    winner=winner,
                    loser=loser,
                    before=values[low],
                    after=values[high],
                    crossing=None if trait in _COUNTS else values[low] + step,
                    certain=all(_is_clear(evaluations[index], winner, loser) for index in (low, high)),
                )


def _is_clear(evaluation: Evaluation, agent: str, other: str) -> bool:
    if evaluation[agent].method == evaluation[other].method == "exact":
        return True
    interval = next(d.interval for d in evaluation.differences if (d.agent, d.other) == (agent, other))
    gap = evaluation[agent].satisfaction - evaluation[other].satisfaction
    return interval is not None and all(end * gap > 0 for end in interval)
