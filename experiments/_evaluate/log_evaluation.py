"""Evaluating the agents of a log."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from garden_gym import Log
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._solver import DEFAULT_BUDGET, shared_solver
from garden_gym._support import StrPath, check_count

from .._fit import check_ratings
from .._logs import assumed_population, assumption_notes, finished_dialogues, load_log, log_notes
from .measures import Measures, measure_dialogue
from .results import AgentResult, Evaluation, sampled_result


def evaluate_log(
    log: StrPath | Log,
    *,
    catalog: CatalogSource | None = None,
    population: PopulationSource | None = None,
    budget: int = DEFAULT_BUDGET,
    rules: str | None = None,
) -> Evaluation:
    """The measures of each agent in a log or a table of events.

    `catalog` and `population` are for a log that holds none. Without a population there is no regret.
    The rules are the log's own, so `rules` can only confirm them.
    """
    log, budget = load_log(log, catalog=catalog, rules=rules), check_count("budget", budget, 1)
    customers = log.population if population is None else assumed_population(log, population)
    finished, unfinished = finished_dialogues(log)
    checked, rows = check_ratings(finished), dict[str, list[Measures]]()
    for logged, dialogue in zip(finished, checked.dialogues, strict=True):
        row = measure_dialogue(dialogue)
        if checked.other_scale and logged.rating is not None:
            row = row._replace(rating=logged.rating)
        rows.setdefault(dialogue.agent, []).append(row)
    notes = [*log_notes(log), *unfinished, *checked.notes]

    limits, solver = {dialogue.max_turns for dialogue in finished}, None
    scored = any(not math.isnan(row.satisfaction) for own in rows.values() for row in own)
    if not scored and not checked.other_scale:
        notes.append("No finished dialogue has a rating, so satisfaction and regret are unknown.")
    elif log.population is not None and len(limits) > 1:
        notes.append("The dialogues have different turn limits, so there is no one optimum for regret.")
    elif scored and customers is not None:
        solver = shared_solver(log.catalog, customers, max(limits), budget)
        notes += assumption_notes(log, customers)
    best = solver.bounds[1] if solver else math.nan
    return Evaluation(
        catalog=log.catalog,
        population=customers if solver else log.population,
        max_turns=max(limits),
        seed=log.seed,
        optimum=solver.optimum if solver else None,
        optimum_bounds=solver.bounds if solver else None,
        results=tuple(_result(name, own, best) for name, own in rows.items()),
        notes=tuple(notes),
    )


def _result(agent: str, rows: list[Measures], best: float) -> AgentResult:
    result = sampled_result(agent, np.array(rows, dtype=np.float64), best)
    if not any(math.isnan(row.success) for row in rows):
        return result
    # Leaving is always a known failure, so each kind of ending stands for its own unknown outcomes.
    shown = [row.success for row in rows if row.handed_over and not math.isnan(row.success)]
    offers = sum(not row.left and not row.handed_over for row in rows) / len(rows)
    endings = (offers, result.accuracy), (result.handed_over, sum(shown) / len(shown) if shown else math.nan)
    intervals = {name: ends for name, ends in result.intervals.items() if name != "success"}
    return replace(
        result, success=sum(share * right for share, right in endings if share), intervals=intervals
    )
