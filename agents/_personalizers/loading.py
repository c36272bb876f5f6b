"""Resuming a saved personalizer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

from garden_gym import Catalog, InputError, Population, load_catalog, load_population
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._support import StrPath, check_count, construct, read_stored, unknown_name

from .bandits import UCB, Thompson
from .base import STATE_FORMAT, STATE_VERSION, BuiltIn
from .baselines import Fixed, Oracle
from .bayesian import Bayes, Planner

_KINDS = {built_in.kind: built_in for built_in in (Fixed, UCB, Thompson, Bayes, Oracle, Planner)}


def load_personalizer(
    source: StrPath | Mapping[str, object],
    *,
    catalog: CatalogSource = "garden",
    population: PopulationSource | None = None,
) -> BuiltIn:
    """Resume from the file that `save` wrote, or from `to_dict()`, in the shop that it was saved in.

    It keeps its rules, and their default population stands in for None.
    """
    name, state = read_stored(source, STATE_FORMAT, STATE_VERSION, "personalizer")
    rules = "v1" if state.get("rules") == "v1" else None
    shop: dict[str, Catalog | Population] = {
        "catalog": load_catalog(catalog),
        "population": load_population(population, rules=rules),
    }
    for part, given in shop.items():
        if state.get(f"{part}_fingerprint") != given.fingerprint:
            raise InputError(f"{name} was saved with another {part}: pass that one as {part}=")
    kind, settings, memory = state.get("kind"), state.get("settings"), state.get("memory")
    try:
        if not isinstance(kind, str) or kind not in _KINDS:
            raise unknown_name("kind", kind, _KINDS)
        if not isinstance(settings, Mapping) or not isinstance(memory, Mapping):
            raise InputError("its settings or its memory are missing")
        personalizer = cast(BuiltIn, construct(_KINDS[kind], {**settings, **shop}, {}, label=kind))
        personalizer.visits_seen = check_count("visits_seen", state.get("visits_seen"))
        personalizer._recall(memory)
    except InputError as error:
        raise InputError(f"{name} is damaged: {error}") from error
    return personalizer
