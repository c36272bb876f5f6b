"""The personalization study: every personalizer serves the same returning customers."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, cast

import numpy as np

from garden_gym import AgentError, Catalog, GardenShopEnv, InputError, Population, load_population
from garden_gym._core import talk_of
from garden_gym._envs import DEFAULT_VISITS, MAX_VISITS, Regular, check_feedback
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._solver import DEFAULT_BUDGET
from garden_gym._support import Floats, check_count, unknown_name

from ..._evaluate import Agents, Difference, Progress, named_agents, no_progress
from ..._output import stamp
from ..._salvage import Salvage
from ..._shop import Shop, common_rules
from ..._statistics import Estimate, Interval, estimate
from ..ceilings import Ceiling, ceilings
from .visits import BUILT_IN, Clerk, PersonalizerSpec

MAX_ALL_VISITS = 10_000_000
"""Customers × visits."""
BLOCKS = 4


@dataclass(frozen=True, kw_only=True)
class Block:
    """The mean satisfaction over visits `first` to `last`, counted from 1."""

    first: int
    last: int
    satisfaction: float
    interval: Interval | None


@dataclass(frozen=True, kw_only=True, eq=False)
class PersonalizerResult:
    """One personalizer's true satisfaction. Intervals are 95%, over customers."""

    agent: str
    satisfaction: float
    interval: Interval | None
    blocks: tuple[Block, ...]
    scores: Floats = field(repr=False)
    """Customers × visits."""

    @property
    def by_customer(self) -> Floats:
        """Each customer's mean over their visits. The customers are the same for every personalizer."""
        return np.asarray(self.scores.mean(axis=1))

    @property
    def by_visit(self) -> Floats:
        """The learning curve: each visit's mean over the customers."""
        return np.asarray(self.scores.mean(axis=0))


@dataclass(frozen=True, kw_only=True, eq=False)
class Personalization:
    """The study's results; `study["bayes"]` is one of them."""

    catalog: Catalog
    population: Population
    assumed: Population
    max_turns: int
    customers: int
    visits: int
    rating_noise: float
    rating_chance: float
    seed: int
    results: tuple[PersonalizerResult, ...]
    ceilings: Mapping[str, Ceiling]
    errors: tuple[AgentError, ...] = ()
    interrupted: bool = False

    def __getitem__(self, agent: str) -> PersonalizerResult:
        for result in self.results:
            if result.agent == agent:
                return result
        raise unknown_name("personalizer", agent, [result.agent for result in self.results])

    def __repr__(self) -> str:
        means = ", ".join(f"{result.agent} {result.satisfaction:.3f}" for result in self.results)
        return f"<Personalization of {self.customers:,} customers × {self.visits:,} visits: {means}>"

    def difference(self, agent: str, other: str) -> Estimate:
        """How much more one personalizer satisfies than another, paired by customer."""
        return estimate(self[agent].by_customer - self[other].by_customer)

    def to_dict(self) -> dict[str, Any]:
        """What `garden-gym personalize --json` prints."""
        pairs = itertools.permutations([result.agent for result in self.results], 2)
        gaps = [(agent, other, self.difference(agent, other)) for agent, other in pairs]
        settings = ("max_turns", "customers", "visits", "rating_noise", "rating_chance")
        return {
            **stamp(self.catalog, self.population, self.seed),
            "assumed_population": stamp(None, self.assumed, None)["population"],
            **{name: getattr(self, name) for name in settings},
            "ceilings": {name: vars(ceiling).copy() for name, ceiling in self.ceilings.items()},
            "results": [
                {key: value for key, value in vars(result).items() if key != "scores"}
                | {"blocks": list(map(asdict, result.blocks)), "by_visit": result.by_visit.tolist()}
                for result in self.results
            ],
            "differences": [
                vars(Difference(agent=agent, other=other, difference=gap.mean, interval=gap.interval))
                for agent, other, gap in gaps
            ],
            "errors": [str(error) for error in self.errors],
            "interrupted": self.interrupted,
        }


def personalize(
    agents: PersonalizerSpec | Sequence[PersonalizerSpec] | Mapping[str, PersonalizerSpec] | None = None,
    *,
    catalog: CatalogSource = "garden",
    population: PopulationSource | None = None,
    max_turns: int | None = None,
    rules: str | None = None,
    customers: int = 300,
    visits: int = DEFAULT_VISITS,
    rating_noise: float = 0.0,
    rating_chance: float = 1.0,
    assumed: PopulationSource | None = None,
    seed: int = 0,
    budget: int = DEFAULT_BUDGET,
    keep_going: bool = False,
    progress: Progress = no_progress,
) -> Personalization:
    """How well each personalizer learns to treat the same simulated customers, one instance a customer.

    `agents` holds specs or classes; the default is the six built-in ones and, under v1, `optimal` at every
    visit. They are handed the population `assumed`, by default the true one. `rules` is v1 if either
    population's is. A visit is rated with chance `rating_chance`, with Gaussian noise of standard
    deviation `rating_noise`. `keep_going` and Ctrl-C: see `evaluate`.
    An `sb3:` file is unpickled, which can run any code.
    """
    believed = None if assumed is None else load_population(assumed, rules=rules)
    rules = rules or common_rules([believed])
    env = GardenShopEnv(catalog, population, max_turns=max_turns, rules=rules)
    customers, visits = check_count("customers", customers, 1), check_count("visits", visits, 1, MAX_VISITS)
    if customers * visits > MAX_ALL_VISITS:
        raise InputError(f"customers × visits may be at most {MAX_ALL_VISITS:,}: lower one of them")
    noise, chance = check_feedback(rating_noise, rating_chance)
    seed, budget = check_count("seed", seed), check_count("budget", budget, 1)
    believed = (believed or env.population).under(env.rules)
    talk_of(env.catalog, believed)
    shop = {"catalog": env.catalog, "population": believed, "max_turns": env.max_turns, "budget": budget}
    context = {**shop, "visits": visits, "rating_noise": noise, "rating_chance": chance}
    usual = list(BUILT_IN) if env.rules == "v0" else ["always:agent=optimal", *BUILT_IN]
    named = named_agents(cast(Agents, usual if agents is None else agents))
    clerks = [Clerk(name, cast(PersonalizerSpec, spec), env, context) for name, spec in named.items()]

    progress("solving", 0, 1)
    limits = ceilings(*Shop.of(env), budget)
    salvage, served = Salvage(keep_going), dict[str, Floats]()
    with salvage.keeping(served):
        for clerk in clerks:
            generator, scores = np.random.default_rng(seed), np.empty((customers, visits))
            with salvage.agent():
                for number in range(customers):
                    progress(clerk.name, number, customers)
                    regular = Regular.draw(generator, env.population)
                    scores[number] = clerk.serve(regular, visits, noise, chance)
                    served[clerk.name] = scores[: number + 1]
                continue
            served.pop(clerk.name, None)
    # Results are paired, so a personalizer that Ctrl-C cut short is kept only if it is alone.
    customers = max(map(len, served.values()), default=customers)
    study = Personalization(
        **Shop.of(env)._asdict(),
        assumed=believed,
        customers=customers,
        visits=visits,
        rating_noise=noise,
        rating_chance=chance,
        seed=seed,
        results=tuple(_result(name, scores) for name, scores in served.items() if len(scores) == customers),
        ceilings=limits,
        errors=tuple(salvage.errors),
        interrupted=salvage.interrupted,
    )
    return salvage.deliver(study)


def _result(name: str, scores: Floats) -> PersonalizerResult:
    blocks, visits = [], scores.shape[1]
    for part in np.array_split(np.arange(visits), min(BLOCKS, visits)):
        mean, interval = estimate(scores[:, part].mean(axis=1))
        blocks.append(
            Block(first=int(part[0]) + 1, last=int(part[-1]) + 1, satisfaction=mean, interval=interval)
        )
    mean, interval = estimate(scores.mean(axis=1))
    return PersonalizerResult(
        agent=name, satisfaction=mean, interval=interval, blocks=tuple(blocks), scores=scores
    )
