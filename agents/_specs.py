"""Agents from the text that `--agent` takes."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from garden_gym import Policy, View, load_catalog, load_population
from garden_gym._core import Caller, turn_limit
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._solver import DEFAULT_BUDGET
from garden_gym._support import Factory, construct, resolve

from ._best_script import best_script
from ._checklist import Checklist
from ._optimal import Lookahead, Optimal
from ._policy_tree import TreePolicy
from ._rule_of_thumb import RuleOfThumb
from ._sb3 import SB3Agent, is_model
from ._scripted import AskAll, Chatty, Direct, Forgetful, MaxEntropy, Random
from ._voi import VOI

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm

_BUILT_IN: dict[str, Factory] = {
    "direct": Direct,
    "ask-all": AskAll,
    "chatty": Chatty,
    "forgetful": Forgetful,
    "voi": VOI,
    "max-entropy": MaxEntropy,
    "random": Random,
    "optimal": Optimal,
    "lookahead": Lookahead,
    "checklist": Checklist,
    "best-script": best_script,
    "rule-of-thumb": RuleOfThumb,
}


class _FunctionPolicy:
    def __init__(self, function: Callable[[View], int]) -> None:
        self.act = function
        self.pure = getattr(function, "pure", False)


def make_agent(
    spec: str | Policy | Callable[[View], int],
    *,
    catalog: CatalogSource = "garden",
    population: PopulationSource | None = None,
    max_turns: int | None = None,
    budget: int = DEFAULT_BUDGET,
    rules: str | None = None,
) -> Policy:
    """The policy for `name`, `name:key=value,...`, `module:Class`, `file.py:Class` or `sb3:model.zip`.

    `tree:policy.json` follows an exported policy. A constructor that names `catalog`, `population` or
    `max_turns` is handed them; the population is an assumption, which the customers need not match.
    A policy passes through. A function of the view, or a Stable-Baselines3 model, becomes one.
    An `sb3:` file is unpickled, which can run any code: load only models that you trust.
    """
    shop = load_catalog(catalog)
    limit, customers = turn_limit(shop, max_turns), load_population(population, rules=rules)
    given_rules = None if population is None and rules is None else customers.rules
    if is_model(spec) or (isinstance(spec, str) and spec.startswith("sb3:")):
        model = spec.removeprefix("sb3:") if isinstance(spec, str) else cast("BaseAlgorithm", spec)
        return SB3Agent(model, catalog=shop, population=population, max_turns=limit, rules=given_rules)
    if isinstance(spec, str) and spec.startswith("tree:"):
        return TreePolicy(spec.removeprefix("tree:"), catalog=shop, max_turns=limit, rules=customers.rules)
    name = spec if isinstance(spec, str) else getattr(spec, "__name__", None)
    agent, options = resolve(spec, _BUILT_IN, kind="agent") if isinstance(spec, str) else (spec, {})
    context = {"catalog": shop, "population": customers, "max_turns": limit}
    if agent in (Optimal, Lookahead, best_script):
        context["budget"] = budget
    if given_rules is None and agent in (Optimal, Lookahead, VOI):
        del context["population"]  # They then assume the default of whichever rules they meet.
    if callable(agent) and (isinstance(agent, type) or not hasattr(agent, "act")):
        if isinstance(agent, type) or not _takes_a_view(agent, {*context, *options}):
            policy = construct(agent, options, context, label=f"agent {name!r}")
            if isinstance(policy, Checklist):
                policy.order(shop)  # An attribute that the catalog lacks is bad input, not a failing agent.
            return Caller(cast(Policy, policy), name).policy
        return _FunctionPolicy(cast(Callable[[View], int], agent))
    return Caller(cast(Policy, agent), name).policy


def _takes_a_view(function: Factory, supplied: set[str]) -> bool:
    first = next(iter(inspect.signature(function).parameters.values()), None)
    return first is not None and first.default is first.empty and first.name not in supplied
