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
from .._model_logs import is_models, priced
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
    A table of events is read under `rules`. Any other log has its own, which `rules` can only confirm.
    """
    log, budget = load_log(log, catalog=catalog, rules=rules), check_count("budget", budget, 1)
    customers = (
        log.population if population is None and not is_models(log) else assumed_population(log, population)
    )
    finished, unfinished = finished_dialogues(log)
    checked, rows = check_ratings(finished), dict[str, list[Measures]]()
    for logged, dialogue in zip(finished, checked.dialogues, strict=True):
        dialogue = dialogue if customers is None else priced(dialogue, customers)
        # A partial goal shows an offer to be wrong but never right, which would bias success.
        partial = dialogue.goal is None and 0 < len(dialogue.wanted or ()) < len(log.catalog.attributes)
        row = measure_dialogue(
            replace(dialogue, details={**dialogue.details, "wanted": None}) if partial else dialogue
        )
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
    success, left, handed_over, refused = np.array(
        [(r.success, r.left, r.handed_over, r.refused) for r in rows]
    ).T
    known, ending = ~np.isnan(success), left + 2 * handed_over
    for kinds in (2 * ending + refused, ending):
        for kind in np.unique(kinds[known]):
            success[(kinds == kind) & np.isnan(success)] = success[(kinds == kind) & known].mean()
    final, first = float(success.mean()), float(np.where(refused, 0, success).mean())
    intervals = {name: ends for name, ends in result.intervals.items() if not name.endswith("success")}
    return replace(result, success=final, first_success=first, intervals=intervals)
