"""Fitting a population to dialogues."""

from __future__ import annotations

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from garden_gym import Catalog, Customer, Dialogue, InputError, Log, Population, load_population
from garden_gym._core import ValueIds, one_noise
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._io.tables import counted
from garden_gym._support import StrPath, check_count

from .._logs import load_log, log_cautions
from .evidence import evidence_of
from .patience import Patience, fit_patience
from .patience_v1 import fit_patience_v1
from .rated import Rated, rated_dialogues, rated_under_v1
from .ratings import RatingsFit, fit_ratings
from .repeats import dialogues_per_customer, widened
from .results import Fit, TraitEstimate
from .talk import fit_extra, fit_noise, fit_volunteer, popularity_is_off
from .talk_v1 import fit_talk

_NEGLIGIBLE = 1e-6


def fit_population(
    log: StrPath | Log | Iterable[Dialogue],
    *,
    catalog: CatalogSource | None = None,
    base: PopulationSource | None = None,
    seed: int = 0,
    rules: str | None = None,
) -> Fit:
    """Estimate a population from what customers said and, where recorded, their goals and ratings.

    `log` is a garden-gym log, a table of events (which needs its `catalog`), or dialogues. Bad lines
    are skipped and listed in `problems`. `base` supplies whatever the log cannot show: by default
    "everyday", or "realistic" under v0. The fit is under v1 if the log, the base or `rules` say so.
    `seed` affects only the intervals.
    """
    named, rng = load_population(base, rules=rules), np.random.default_rng(check_count("seed", seed))
    if isinstance(log, str | os.PathLike | Log):
        log = load_log(log, catalog=catalog, rules="v1" if named.rules == "v1" else rules, confirm=False)
    dialogues = _checked(log.dialogues if isinstance(log, Log) else log)
    if not isinstance(log, Log):
        log = Log(catalog=dialogues[0].catalog, dialogues=tuple(dialogues))
    if rules is not None and named.rules == "v0" != log.rules:
        raise InputError("the log follows the v1 rules: leave out --rules v0")
    fallback = load_population(None if base is None else named, rules=max(named.rules, log.rules))
    shop, repeats = dialogues[0].catalog, dialogues_per_customer(dialogues)

    talk = (_under_v0 if fallback.rules == "v0" else _under_v1)(dialogues, fallback, rng)
    patience, ratings = talk.patience, fit_ratings(talk.rated, talk.patience, fallback, rng, repeats)
    traits, types = talk.traits | ratings.traits, _types(patience, ratings, fallback)
    browse = traits["browse"].used if "browse" in traits else fallback.browse
    population = replace(
        talk.population, types=list(types), weights=list(types.values()), name="fitted", browse=browse
    )
    notes = patience.note, *ratings.notes, *_cautions(talk, shop, repeats), *log_cautions(log)
    return Fit(
        population=population,
        catalog=shop,
        base=fallback,
        dialogues=len(dialogues),
        traits=widened(traits, repeats),
        patience=widened(patience.report, repeats),
        untested_patience=patience.tested if patience.note else None,
        ratings=ratings.kind,
        seed=seed,
        notes=tuple(filter(None, notes)),
        problems=log.problems,
    )


class _Talk(NamedTuple):
    """All that a log shows before its ratings are weighed. The `population` still has the base's types."""

    population: Population
    traits: dict[str, TraitEstimate]
    patience: Patience
    rated: Rated
    statements: list[ValueIds]
    unfinished: int
    notes: list[str]


def _under_v0(dialogues: Sequence[Dialogue], base: Population, rng: np.random.Generator) -> _Talk:
    catalog, evidence = dialogues[0].catalog, [evidence_of(dialogue) for dialogue in dialogues]
    noise, extra = fit_noise(evidence, catalog, one_noise(base)), fit_extra(evidence, catalog, base.extra)
    volunteer = fit_volunteer(evidence, base.volunteer)
    return _Talk(
        replace(base, noise=noise.used, extra=extra.used, volunteer=volunteer.used),
        {"noise": noise, "extra": extra, "volunteer": volunteer},
        fit_patience(evidence, base, rng),
        rated_dialogues(evidence, catalog, noise.used),
        [one.heard.stated for one in evidence],
        sum(not one.finished for one in evidence),
        [
            f"{counted(count, 'customer')} {oddity}; the rest of what they said was used."
            for oddity, count in Counter(one.oddity for one in evidence if one.oddity).items()
        ],
    )


def _under_v1(dialogues: Sequence[Dialogue], base: Population, rng: np.random.Generator) -> _Talk:
    dialogues = [one if one.rules == "v1" else _as_v1(one) for one in dialogues]
    population, traits, notes = fit_talk(dialogues, base)
    patience, warn, idle = fit_patience_v1(dialogues, base, rng)
    return _Talk(
        replace(population, warn=warn.used),
        traits | {"warn": warn},
        patience,
        rated_under_v1(dialogues, population),
        [one.opening_ids for one in dialogues],
        sum(not one.finished for one in dialogues),
        notes + idle,
    )


def _as_v1(dialogue: Dialogue) -> Dialogue:
    last = (turn._replace(left=dialogue.lost_patience) for turn in dialogue.turns[-1:])
    return replace(dialogue, rules="v1", turns=(*dialogue.turns[:-1], *last))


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
    from_log = [ratings.traits[name].status == "estimated" for name in ("question_cost", "cares")]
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


def _cautions(talk: _Talk, catalog: Catalog, repeats: float) -> list[str]:
    notes = list(talk.notes)
    if unfinished := talk.unfinished:
        notes.append(
            f"{counted(unfinished, 'dialogue')} ended with neither a recommendation nor an unanswered "
            "question. That is not counted as impatience, and a rating there is not used."
        )
    if repeats > 1:
        notes.append(
            f"The same customers return in {repeats:.3g} dialogues each, so the intervals were widened."
        )
    if popularity_is_off(talk.statements, catalog, repeats):
        notes.append(
            f"Customers do not open with each {catalog.attributes[0]} as often as the catalog's popularities "
            "predict. Update those: every policy relies on them, and so does the fit where goals are missing."
        )
    return notes
