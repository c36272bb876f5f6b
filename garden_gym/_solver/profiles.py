"""What a policy is worth to every type of customer at once.

The goal is independent of the traits, and patience only cuts a dialogue short. So the chances of a
policy's endings, were patience no object, give its value for any patience, question cost and care.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._core import (
    LEAVE_COST,
    UNTOLD_COST,
    Caller,
    Catalog,
    Customer,
    Policy,
    Population,
    View,
    chance_of_success,
)
from .._envs import GardenShopEnv
from .._support import Bools, Floats, Ints
from .solver import tree_of
from .tree import Tree

SAMPLED_DIALOGUES = 2_000


class Types(NamedTuple):
    """Weighted customer types as columns. Unlimited patience is the turn limit, which nobody exceeds."""

    patience: Ints
    cost: Floats
    cares: Floats
    weight: Floats

    @classmethod
    def of(cls, population: Population, max_turns: int) -> Types:
        """The types of a population, in its order."""
        types = population.types
        return cls(
            np.array([t.patience if not t.tolerates(max_turns) else max_turns for t in types], np.int64),
            np.array([t.question_cost for t in types]),
            np.array([t.cares for t in types], np.float64),
            np.array(population.weights),
        )

    def by_patience(self, depth: int) -> Floats:
        """Three rows over patience 0 to `depth`: the weight, and its products with cost and with care."""
        level, weight = np.minimum(self.patience, depth), self.weight
        sums = [np.bincount(level, w, depth + 1) for w in (weight, weight * self.cost, weight * self.cares)]
        return np.array(sums, dtype=np.float64)


def bands(trait: Floats, weight: Floats, most: int) -> list[Bools]:
    """The types with each value of a trait, in order; with too many values, `most` bands of like weight."""
    present = weight > 0
    values, level = np.unique(trait[present], return_inverse=True)
    if len(values) > most:
        mass = np.bincount(level, weight[present])
        level = np.minimum((mass.cumsum() - mass / 2) * most, most - 1).astype(np.int64)[level]
    band = np.full(len(trait), -1)
    band[present] = level
    return [band == number for number in np.unique(level)]


class Profile:
    """Chances by number of questions, for a customer who never runs out of patience.

    `asks[q]` is that of asking a q-th question, and `asks_untold[q]` that of doing so before telling.
    The others are those of ending after q answers: with the right item, out of turns, and untold.
    """

    def __init__(self, max_turns: int, *, exact: bool = True) -> None:
        self.asks, self.asks_untold, self.wins, self.timeouts, self.ends_untold = np.zeros((5, max_turns + 2))
        self.exact = exact

    def add_question(self, view: View, chance: float) -> None:
        """Count a question asked in this view."""
        self.asks[view.questions + 1] += chance
        self.asks_untold[view.questions + 1] += chance * (not view.told)

    def add_ending(self, view: View, action: int, chance: float, success: float) -> None:
        """Count a last turn, taken in this view, that did not exhaust the customer's patience."""
        kind = view.catalog.actions.kind(action)
        answered = view.questions + (kind == "ask")
        self.wins[answered] += chance * success
        self.timeouts[answered] += chance * (kind != "recommend")
        self.ends_untold[answered] += chance * (not view.told and kind != "tell")


class Menu:
    """Named policies to choose from, with their values for customers of patience 0 to `depth`.

    More patient customers are valued as if they had patience `depth`.
    """

    def __init__(
        self, names: Sequence[str], policies: Sequence[Policy], profiles: Sequence[Profile], depth: int
    ) -> None:
        self.names, self.policies, self.profiles, self.depth = names, policies, profiles, depth
        self.exact = all(profile.exact for profile in profiles)
        asks, asks_untold, wins, timeouts, ends_untold = (
            np.array([getattr(profile, field)[: depth + 2] for profile in profiles])
            for field in ("asks", "asks_untold", "wins", "timeouts", "ends_untold")
        )
        self.overstays: Floats = asks[:, 1:]
        """Policies × patience: the chance of asking one question too many."""
        self.success: Floats = wins.cumsum(axis=1)[:, :-1]
        """Policies × patience."""
        left = self.overstays + timeouts.cumsum(axis=1)[:, :-1]
        untold = asks_untold[:, 1:] + ends_untold.cumsum(axis=1)[:, :-1]
        parts = self.success - LEAVE_COST * left, -self.overstays.cumsum(axis=1), -UNTOLD_COST * untold
        self.payoffs: Floats = np.stack(parts, axis=1)
        """Policies × 3 × patience: the factors of `Types.by_patience`."""

    def values(self, types: Types) -> Floats:
        """Each policy's expected satisfaction."""
        return self.payoffs.reshape(len(self.names), -1) @ types.by_patience(self.depth).ravel()

    def values_by_type(self, types: Types) -> Floats:
        """Policies × types: the expected satisfaction."""
        payoffs = self.payoffs[:, :, np.minimum(types.patience, self.depth)]
        return payoffs[:, 0] + payoffs[:, 1] * types.cost + payoffs[:, 2] * types.cares


def profiling_tree(catalog: Catalog, population: Population, max_turns: int, depth: int) -> Tree:
    """A tree in which someone leaves at every question up to `depth` + 1, so that each is an ending."""
    types = [Customer(patience=patience) for patience in range(depth + 1)]
    return tree_of(catalog, replace(population, types=types, weights=()), max_turns)


def walked_profile(policy: Policy, tree: Tree, budget: int) -> Profile:
    """The exact profile of a pure policy, from a `profiling_tree`. Raises `BudgetExceeded`."""
    profile = Profile(tree.max_turns)
    for ending in tree.walk(Caller(policy), budget).endings:
        action = ending.turn.action
        assert action is not None
        if action in tree.catalog.actions.asks and ending.turn.answer is None:
            profile.add_question(ending.view, ending.reach)
        else:
            profile.add_ending(ending.view, action, ending.reach, ending.success)
    return profile


def sampled_profile(policy: Policy, tree: Tree, depth: int) -> Profile:
    """An estimate, on the same simulated customers for every policy and every run."""
    catalog, population = tree.catalog, replace(tree.population, types=[Customer(patience=depth)], weights=())
    env = GardenShopEnv(catalog, population, max_turns=tree.max_turns)
    env.reseed(0)
    profile, share = Profile(tree.max_turns, exact=False), 1 / SAMPLED_DIALOGUES
    actions: dict[View, int] = {}
    for _ in range(SAMPLED_DIALOGUES):
        env.reset()
        over = False
        while not over:
            view = env.view()
            action = actions[view] if view in actions else actions.setdefault(view, policy.act(view))
            if action in catalog.actions.asks:
                profile.add_question(view, share)
            over = env.step(action)[2]
        if action not in catalog.actions.asks or view.questions < depth:
            profile.add_ending(view, action, share, chance_of_success(view, action, population))
    return profile
