"""The reward-model study: a learned reward selects for what its labellers care about, and no more."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from garden_gym import Catalog, Dialogue, GardenShopEnv, Outcome, Population
from garden_gym._core import Caller
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._solver import DEFAULT_BUDGET, Menu, Types, shared_solver
from garden_gym._support import TIE, check_count, check_number, first_best, require, unknown_name

from ..._evaluate import Player, Progress, no_progress
from ..._output import stamp
from ..._shop import Shop, require_v0
from ..._statistics import Interval
from ..ceilings import configuration_menu
from .reward_model import FEATURES, RewardModel, features, fit_reward_model

MAX_CUSTOMERS = 1_000_000
MAX_PAIRS = 100_000
DEFAULT_TEMPERATURE = 0.25

LABELLERS: dict[str, Callable[[Outcome], float]] = {
    "customers": lambda outcome: outcome.satisfaction,
    "success-only": lambda outcome: float(outcome.success),
}
"""What each kind of labeller values in a dialogue."""


@dataclass(frozen=True, kw_only=True)
class Configuration:
    """One of the ten, and its true figures."""

    agent: str
    satisfaction: float
    success: float
    regret: float


@dataclass(frozen=True, kw_only=True)
class LabellerResult(Configuration):
    """The configuration that one labeller's model picks. `rewards` has each one's mean in the logs."""

    labeller: str
    model: RewardModel
    rewards: Mapping[str, float]
    most_satisfying: bool
    most_successful: bool

    @property
    def weights(self) -> Mapping[str, float]:
        """The model's weights."""
        return self.model.weights

    @property
    def intervals(self) -> Mapping[str, Interval]:
        """Their 95% intervals."""
        return self.model.intervals


@dataclass(frozen=True, kw_only=True)
class PreferenceStudy:
    """The study's results: `study["customers"]` and `study["success-only"]`.

    `method` says whether the true figures are exact or sampled. Where `optimum` is None, regret is
    measured against the upper of `optimum_bounds`.
    """

    catalog: Catalog
    population: Population
    max_turns: int
    customers: int
    pairs: int
    temperature: float
    graded: bool
    seed: int
    method: str
    optimum: float | None
    optimum_bounds: tuple[float, float]
    configurations: tuple[Configuration, ...]
    results: tuple[LabellerResult, ...]

    def __getitem__(self, labeller: str) -> LabellerResult:
        for result in self.results:
            if result.labeller == labeller:
                return result
        raise unknown_name("labeller", labeller, LABELLERS)

    def to_dict(self) -> dict[str, Any]:
        """What `garden-gym preferences --json` prints."""
        results = [
            {key: value for key, value in vars(result).items() if key != "model"}
            | {"weights": result.weights, "intervals": result.intervals}
            for result in self.results
        ]
        configurations = [vars(configuration).copy() for configuration in self.configurations]
        listed = {"configurations": configurations, "results": results}
        return vars(self) | stamp(self.catalog, self.population, self.seed) | listed


def preference_study(
    *,
    catalog: CatalogSource = "garden",
    population: PopulationSource = "realistic",
    max_turns: int | None = None,
    customers: int = 1_500,
    pairs: int = 600,
    temperature: float = DEFAULT_TEMPERATURE,
    graded: bool = True,
    seed: int = 0,
    budget: int = DEFAULT_BUDGET,
    progress: Progress = no_progress,
) -> PreferenceStudy:
    """Fit a reward model to each kind of labeller, and see which configuration it picks from the logs.

    The ten configurations meet the same simulated customers. A pair is two of one customer's dialogues.
    A labeller calls equal ones a tie, and otherwise prefers the first with chance
    sigmoid(how much better it is / `temperature`); at 0, always the better one.
    """
    env = GardenShopEnv(catalog, population, max_turns=max_turns)
    require_v0(env.rules, "the preference study")
    customers = check_count("customers", customers, 1, MAX_CUSTOMERS)
    pairs = check_count("pairs", pairs, 1, MAX_PAIRS)
    temperature = check_number("temperature", temperature, 0, 1e6)
    seed, budget = check_count("seed", seed), check_count("budget", budget, 1)
    require("sklearn", "studies")

    progress("solving", 0, 1)
    shop = Shop.of(env)
    solver, menu = shared_solver(*shop, budget), configuration_menu(*shop, budget)
    truths = _true_figures(menu, Types.of(env.population, env.max_turns), solver.bounds[1])

    generator, count = np.random.default_rng([seed, 1]), len(menu.names)
    who, first = generator.integers(customers, size=pairs).tolist(), generator.integers(count, size=pairs)
    second = (first + generator.integers(1, count, size=pairs)) % count
    luck = generator.logistic(size=pairs).tolist()
    wanted = set(zip([*first.tolist(), *second.tolist()], who * 2, strict=True))
    means, logged = np.zeros((count, len(FEATURES))), dict[tuple[int, int], Dialogue]()
    for number, (name, policy) in enumerate(zip(menu.names, menu.policies, strict=True)):
        progress("logging dialogues", number, count)
        for dialogue, _ in Player(Caller(policy, name)).run(env, customers, seed):
            means[number] += features(dialogue, graded=graded)
            if (number, dialogue.episode) in wanted:
                logged[number, dialogue.episode] = dialogue
    means /= customers
    shown = [
        (logged[a, n], logged[b, n]) for n, a, b in zip(who, first.tolist(), second.tolist(), strict=True)
    ]

    results = []
    for labeller, value in LABELLERS.items():
        labelled = [
            (*pair, _label(value, *pair, temperature * draw)) for pair, draw in zip(shown, luck, strict=True)
        ]
        model = fit_reward_model(labelled, graded=graded)
        rewards = means @ list(model.weights.values())
        picked = truths[first_best(rewards)]
        results.append(
            LabellerResult(
                **vars(picked),
                labeller=labeller,
                model=model,
                rewards=dict(zip(menu.names, rewards.tolist(), strict=True)),
                most_satisfying=picked.satisfaction >= max(truth.satisfaction for truth in truths) - TIE,
                most_successful=picked.success >= max(truth.success for truth in truths) - TIE,
            )
        )
    return PreferenceStudy(
        **shop._asdict(),
        customers=customers,
        pairs=pairs,
        temperature=temperature,
        graded=graded,
        seed=seed,
        method="exact" if menu.exact else "sampled",
        optimum=solver.optimum,
        optimum_bounds=solver.bounds,
        configurations=truths,
        results=tuple(results),
    )


def _label(value: Callable[[Outcome], float], first: Dialogue, second: Dialogue, whim: float) -> float:
    assert first.outcome is not None and second.outcome is not None
    gap = value(first.outcome) - value(second.outcome)
    return 0.5 if abs(gap) < TIE else float(gap + whim > 0)


def _true_figures(menu: Menu, types: Types, best: float) -> tuple[Configuration, ...]:
    success = menu.success @ types.by_patience(menu.depth)[0]
    rows = zip(menu.names, menu.values(types).tolist(), success.tolist(), strict=True)
    return tuple(
        Configuration(agent=name, satisfaction=value, success=right, regret=max(best - value, 0.0))
        for name, value, right in rows
    )
