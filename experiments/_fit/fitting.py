"""Fitting a population to dialogues."""

from __future__ import annotations

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from garden_gym import Catalog, Customer, Dialogue, InputError, Log, Population, load_population
from garden_gym._core import one_noise
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._io.tables import counted
from garden_gym._support import StrPath, check_count

from .._logs import load_log, log_cautions
from .evidence import Evidence, evidence_of
from .patience import Patience, fit_patience
from .rated import rated_dialogues
from .ratings import RatingsFit, fit_ratings
from .repeats import dialogues_per_customer, widened
from .results import Fit
from .talk import fit_extra, fit_noise, fit_volunteer, popularity_is_off

_NEGLIGIBLE = 1e-6


def fit_population(
    log: StrPath | Log | Iterable[Dialogue],
    *,
    catalog: CatalogSource | None = None,
    base: PopulationSource = "realistic",
    seed: int = 0,
) -> Fit:
    """Estimate a population from what customers said and, where recorded, their goals and ratings.

    `log` is a garden-gym log, a table of events (which needs its `catalog`), or dialogues. Bad lines
    are skipped and listed in `problems`. `base` supplies whatever the log cannot show. `seed` affects
    only the intervals.
    """
    fallback, rng = load_population(base), np.random.default_rng(check_count("seed", seed))
    if fallback.rules != "v0":
        raise InputError(
            f"fit works under the v0 rules only, and the base {fallback.name!r} needs v1: name another"
        )
    if isinstance(log, str | os.PathLike | Log):
        log = load_log(log, catalog=catalog)
    dialogues = _checked(log.dialogues if isinstance(log, Log) else log)
    if not isinstance(log, Log):
        log = Log(catalog=dialogues[0].catalog, dialogues=tuple(dialogues))
    if any(dialogue.rules != "v0" for dialogue in dialogues):
        raise InputError("fit works under the v0 rules only, and these dialogues follow v1: give a v0 log")
    notes = log_cautions(log)
    shop = dialogues[0].catalog
    evidence = [evidence_of(dialogue) for dialogue in dialogues]
    repeats = dialogues_per_customer(dialogues)

    talk = {
        "noise": fit_noise(evidence, shop, one_noise(fallback)),
        "extra": fit_extra(evidence, shop, fallback.extra),
        "volunteer": fit_volunteer(evidence, fallback.volunteer),
    }
    patience = fit_patience(evidence, fallback, rng)
    rated = rated_dialogues(evidence, shop, talk["noise"].used)
    ratings = fit_ratings(rated, patience, fallback, rng, repeats)
    types = _types(patience, ratings, fallback)
    population = Population(
        types=list(types),
        weights=list(types.values()),
        name="fitted",
        noise=talk["noise"].used,
        extra=talk["extra"].used,
        volunteer=talk["volunteer"].used,
    )
    return Fit(
        population=population,
        catalog=shop,
        base=fallback,
        dialogues=len(dialogues),
        traits=widened(talk | {"question_cost": ratings.cost, "cares": ratings.cares}, repeats),
        patience=widened(patience.report, repeats),
        untested_patience=patience.tested if patience.note else None,
        ratings=ratings.kind,
        seed=seed,
        notes=(*filter(None, [patience.note]), *ratings.notes, *_cautions(evidence, shop, repeats), *notes),
        problems=log.problems,
    )


def _checked(dialogues: Iterable[Dialogue]) -> list[Dialogue]:
    listed = list(dialogues) if isinstance(dialogues, Iterable) else [dialogues]
    if not listed:
        raise InputError("there are no dialogues to fit")
    for dialogue in listed:
        if not isinstance(dialogue, Dialogue):
            raise InputError(f"expected a log's path, a Log or a list of Dialogue, not {dialogue!r:.80}")
        if dialogue.catalog != listed[0].catalog:
            raise InputError("the dialogues are about different catalogs: fit each catalog's apart")
        if dialogue.rating is not None and not math.isfinite(dialogue.rating):
            raise InputError(f"a rating must be a finite number or None, not {dialogue.rating}")
    return listed


def _types(patience: Patience, ratings: RatingsFit, base: Population) -> dict[Customer, float]:
    """Each type's weight. A trait that comes from the base is independent of those from the log."""
    from_log = ratings.cost.status == "estimated", ratings.cares.status == "estimated"
    weights: dict[Customer, float] = defaultdict(float)
    if not patience.tested and not any(from_log):
        for kind, weight in zip(base.types, base.weights, strict=True):
            weights[kind] += weight
        return weights
    supplied: dict[tuple[float, bool], float] = defaultdict(float)
    for kind, weight in zip(base.types, base.weights, strict=True):
        supplied[0.0 if from_log[0] else kind.question_cost, kind.cares and not from_log[1]] += weight
    for group in np.flatnonzero(patience.shares).tolist():
        fitted = [(0.0, False, 1.0)]
        if ratings.costs is not None:
            levels, table = ratings.costs.levels, ratings.costs.table[group]
            fitted = [(float(levels[at]), bool(cares), float(p)) for (at, cares), p in np.ndenumerate(table)]
        for level, share in patience.levels(group).items():
            for cost, cares, chance in fitted:
                for (base_cost, base_cares), weight in supplied.items():
                    kind = Customer(
                        patience=level,
                        question_cost=cost if from_log[0] else base_cost,
                        cares=cares if from_log[1] else base_cares,
                    )
                    weights[kind] += share * chance * weight
    return {kind: weight for kind, weight in weights.items() if weight > _NEGLIGIBLE}


def _cautions(evidence: Sequence[Evidence], catalog: Catalog, repeats: float) -> list[str]:
    notes = [
        f"{counted(count, 'customer')} {oddity}; the rest of what they said was used."
        for oddity, count in Counter(one.oddity for one in evidence if one.oddity).items()
    ]
    if unfinished := sum(not one.finished for one in evidence):
        notes.append(
            f"{counted(unfinished, 'dialogue')} ended with neither a recommendation nor an unanswered "
            "question. That is not counted as impatience, and a rating there is not used."
        )
    if repeats > 1:
        notes.append(
            f"The same customers return in {repeats:.3g} dialogues each, so the intervals were widened."
        )
    if popularity_is_off(evidence, catalog, repeats):
        notes.append(
            f"Customers do not open with each {catalog.attributes[0]} as often as the catalog's popularities "
            "predict. Update those: every policy relies on them, and so does the fit where goals are missing."
        )
    return notes
