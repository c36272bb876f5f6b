"""The built-in personalizers by name, and resuming a saved one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

from garden_gym import InputError, load_catalog, load_population
from garden_gym._errors import check_count, unknown_name
from garden_gym._files import StrPath
from garden_gym._plugins import construct
from garden_gym._reading import CatalogSource, PopulationSource

from .bandits import UCB, Thompson
from .base import STATE_FORMAT, STATE_VERSION, BuiltIn
from .baselines import Fixed, Oracle
from .bayesian import Bayes, Planner
from .stored import read_stored

BUILT_IN: dict[str, type[BuiltIn]] = {
    "fixed": Fixed,
    "ucb": UCB,
    "thompson": Thompson,
    "bayes": Bayes,
    "oracle": Oracle,
    "planner": Planner,
}


def load_personalizer(
    source: StrPath | Mapping[str, object],
    *,
    catalog: CatalogSource = "garden",
    population: PopulationSource = "realistic",
) -> BuiltIn:
    """Resume from the file that `save` wrote, or from `to_dict()`, in the shop that it was saved in."""
    name, state = read_stored(source, STATE_FORMAT, STATE_VERSION, "personalizer")
    shop = {"catalog": load_catalog(catalog), "population": load_population(population)}
    for part, given in shop.items():
        if state.get(f"{part}_fingerprint") != given.fingerprint:  # type: ignore[attr-defined]
            raise InputError(f"{name} was saved with another {part}: pass that one as {part}=")
    kind, settings, memory = state.get("kind"), state.get("settings"), state.get("memory")
    try:
        if not isinstance(kind, str) or kind not in BUILT_IN:
            raise unknown_name("kind", kind, BUILT_IN)
        if not isinstance(settings, Mapping) or not isinstance(memory, Mapping):
            raise InputError("its settings or its memory are missing")
        personalizer = cast(BuiltIn, construct(BUILT_IN[kind], {**settings, **shop}, {}, label=kind))
        personalizer.visits_seen = check_count("visits_seen", state.get("visits_seen"))
        personalizer._recall(memory)
    except InputError as error:
        raise InputError(f"{name} is damaged: {error}") from error
    return personalizer
