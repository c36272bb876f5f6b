"""Whether a ranking of agents survives other customers, and whether agents' claims do."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from garden_gym import AgentError, InputError, Log, Population, load_catalog, load_population
from garden_gym._core import INVENTED, check_rules, turn_limit
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._solver import DEFAULT_BUDGET
from garden_gym._support import require, unknown_name

from ..._evaluate import (
    Agents,
    Evaluation,
    Progress,
    Script,
    evaluate_log,
    named_agents,
    no_progress,
    unused_name,
)
from ..._output import stamp
from ..._salvage import Salvage, first_errors, mishaps, or_partial
from ..._shop import Shop, common_rules
from ..fixed_agents import Lineup
from ..ranking import SEVEN_AGENTS, V1_AGENTS, kendall_tau, leaders, ranks, reversed_pairs, shared_names

MEASURES = ("satisfaction", "success", "rating")
Customers = PopulationSource | Log


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """How `population` ranks the `agents` that it shares with the reference.

    `tau` is Kendall's τ-b, or NaN if a side is all ties. In each of `reversed_pairs` the reference
    prefers the first agent, and this population the second.
    """

    population: str
    tau: float
    method: Literal["exact", "sampled"]
    agents: int
    leaders: tuple[str, ...]
    reversed_pairs: tuple[tuple[str, str], ...]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """An evaluation for each population or log, by name. The first is the reference."""

    measure: str
    evaluations: Mapping[str, Evaluation]
    interrupted: bool = False
    best_script: Script | None = None
    rules: str = "v0"

    @property
    def errors(self) -> tuple[AgentError, ...]:
        """Each failing agent's first error. It has no result with the populations where it failed."""
        return first_errors(error for found in self.evaluations.values() for error in found.errors)

    @property
    def reference(self) -> str:
        """The name of the population that the others are held against."""
        return next(iter(self.evaluations))

    @property
    def agreements(self) -> tuple[Agreement, ...]:
        """Each other population against the reference."""
        return tuple(map(self._agreement, list(self.evaluations)[1:]))

    @property
    def notes(self) -> tuple[str, ...]:
        """Wherever the method had to change."""
        notes = [note for found in self.evaluations.values() for note in found.notes]
        for name, found in self.evaluations.items():
            if not ranks(self.scores(name)):
                shown = [m for m in MEASURES if any(not math.isnan(getattr(r, m)) for r in found.results)]
                advice = f": rank by --measure {' or '.join(shown)}" if shown else ""
                notes.append(f"{name} shows no {self.measure}{advice}.")
        if any(found.population and found.population.retry for found in self.evaluations.values()):
            notes.append(
                "Claims leave out offers that were turned down, so an honest agent seems to claim too little."
            )
        return tuple(dict.fromkeys(notes))

    def scores(self, population: str) -> dict[str, float]:
        """Each agent's `measure` with one population."""
        return {r.agent: getattr(r, self.measure) for r in self.evaluations[population].results}

    def rows(self) -> list[dict[str, Any]]:
        """One row for each population and agent: its rank, its measures, and its claimed success.

        `confidence` (claimed) and `accuracy` (actual) are over dialogues that end in a recommendation.
        """
        rows = []
        for name, evaluation in self.evaluations.items():
            ranked = ranks(self.scores(name))
            for result in evaluation.results:
                measures = {key: value for key, value in asdict(result).items() if key != "intervals"}
                low, high = result.intervals.get(self.measure, (math.nan, math.nan))
                rows.append(
                    {"population": name, "agent": result.agent, "rank": ranked.get(result.agent)}
                    | measures
                    | {"overconfidence": result.confidence - result.accuracy}
                    | {f"{self.measure}_low": low, f"{self.measure}_high": high}
                )
        return rows

    def to_dict(self) -> dict[str, Any]:
        """What `garden-gym compare --json` prints."""
        first = self.evaluations[self.reference]
        return stamp(first.catalog, first.population, first.seed) | {
            "rules": self.rules,
            "measure": self.measure,
            "reference": self.reference,
            "populations": [
                {
                    "name": name,
                    "fingerprint": found.population and found.population.fingerprint,
                    "max_turns": found.max_turns,
                    "optimum": found.optimum,
                }
                for name, found in self.evaluations.items()
            ],
            "agreements": [asdict(agreement) for agreement in self.agreements],
            "results": self.rows(),
            "best_script": self.best_script and asdict(self.best_script),
            "notes": list(self.notes),
            **mishaps(self.errors, self.interrupted),
        }

    def _agreement(self, name: str) -> Agreement:
        ours, theirs = self.scores(self.reference), self.scores(name)
        shared = shared_names(ours, theirs)
        methods = {
            self.evaluations[side][agent].method for side in (self.reference, name) for agent in shared
        }
        return Agreement(
            population=name,
            tau=kendall_tau(ours, theirs),
            method="exact" if methods == {"exact"} else "sampled",
            agents=len(shared),
            leaders=leaders(theirs),
            reversed_pairs=reversed_pairs(ours, theirs),
        )


def compare_populations(
    agents: Agents | None = None,
    *,
    populations: Sequence[Customers] | Mapping[str, Customers] | None = None,
    catalog: CatalogSource | None = None,
    max_turns: int | None = None,
    rules: str | None = None,
    measure: str = "satisfaction",
    episodes: int | None = None,
    seed: int = 0,
    budget: int = DEFAULT_BUDGET,
    keep_going: bool = False,
    progress: Progress = no_progress,
) -> Comparison:
    """Rank the same agents with each population, and hold each ranking against the first.

    All follow the same `rules`: v1 if any of them needs it. The default is the presets of those rules.
    A `Log` can stand in for a population; the first one then gives the default catalog, turn limit
    and agents. Otherwise those are the garden and, under v0, the seven agents of the published studies.
    An agent that needs a population assumes the first simulated one throughout, and so does the choice
    of the best script. `keep_going` and Ctrl-C: see `evaluate`.
    """
    require("scipy", "studies")
    if measure not in MEASURES:
        raise unknown_name("measure", measure, MEASURES)
    sources = _named_sources(presets_under(rules) if populations is None else populations)
    rules = check_rules(rules or common_rules(sources.values()) or "v0")
    for name, source in sources.items():
        if isinstance(source, Log) and source.rules != rules:
            raise InputError(
                f"{name} follows the {source.rules} rules, so it does not compare with {rules} customers"
            )
    found = {
        name: evaluate_log(source, budget=budget)
        for name, source in sources.items()
        if isinstance(source, Log)
    }
    simulated = {
        name: source.under(rules) for name, source in sources.items() if isinstance(source, Population)
    }
    script = None
    salvage, logged = Salvage(), next(iter(found.values()), None)
    if simulated:
        shop = load_catalog(catalog if catalog is not None else logged.catalog if logged else "garden")
        if agents is None:
            agents = _replayable(logged) if logged else SEVEN_AGENTS if rules == "v0" else V1_AGENTS
        limit = turn_limit(shop, logged.max_turns if logged and max_turns is None else max_turns)
        lineup = Lineup(
            agents=named_agents(agents),
            assumed=Shop(shop, next(iter(simulated.values())), limit),
            episodes=episodes,
            seed=seed,
            budget=budget,
            keep_going=keep_going,
        )
        _require_one_catalog({shop.fingerprint, *(log.catalog.fingerprint for log in found.values())})
        script = lineup.best_script()
        with salvage.keeping(found):
            for name, population in simulated.items():
                found[name] = or_partial(lineup.meet, population, _prefixed(progress, name))
                if found[name].interrupted:
                    raise KeyboardInterrupt
    _require_one_catalog({evaluation.catalog.fingerprint for evaluation in found.values()})
    ordered = {name: found[name] for name in sources if name in found}
    return salvage.deliver(
        Comparison(
            measure=measure,
            evaluations=ordered,
            interrupted=salvage.interrupted,
            best_script=script,
            rules=rules,
        )
    )


def presets_under(rules: str | None) -> list[Population]:
    """The invented presets that can follow these rules, their default first."""
    first = load_population(None, rules=rules)
    others = (preset for preset in INVENTED.values() if preset.rules in ("v0", first.rules))
    return [first, *(preset.under(first.rules) for preset in others if preset.name != first.name)]


def _named_sources(populations: Sequence[Customers] | Mapping[str, Customers]) -> dict[str, Population | Log]:
    if isinstance(populations, str) or not isinstance(populations, Sequence | Mapping) or not populations:
        raise InputError("populations must list at least one population or log, the reference first")
    pairs = populations.items() if isinstance(populations, Mapping) else (("", p) for p in populations)
    sources: dict[str, Population | Log] = {}
    for name, given in pairs:
        source = given if isinstance(given, Log) else load_population(given)
        sources[unused_name(name or ("log" if isinstance(source, Log) else source.name), sources)] = source
    return sources


def _replayable(logged: Evaluation) -> list[str]:
    """A log is data, so an agent that it names is never imported unless the caller names it too."""
    names = [result.agent for result in logged.results]
    for name in names:
        if not name:
            raise InputError("the log names no agent: give it a column or key 'agent'")
        kind, _, options = name.partition(":")
        plain = not options or all("=" in option and ":" not in option for option in options.split(","))
        if not plain or kind in ("", "sb3", "tree"):
            raise InputError(f"the log's agent {name!r:.80} is not built in: name the agents with --agent")
    return names


def _require_one_catalog(fingerprints: set[str]) -> None:
    if len(fingerprints) > 1:
        raise InputError("the logs and the shop have different catalogs, so their rankings do not compare")


def _prefixed(progress: Progress, name: str) -> Progress:
    return lambda task, done, total: progress(f"{name}: {task}", done, total)
