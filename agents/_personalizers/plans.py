"""The planner's menu: the optimal policy for each thing that it may come to know about a customer."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import ClassVar

import numpy as np

from garden_gym import Catalog, Customer, InputError, Policy, Population, View
from garden_gym._arrays import TIE, Bools, Floats, Ints
from garden_gym._frontier import Expander
from garden_gym._search import Search, Track
from garden_gym._stakes import Stakes
from garden_gym._view import posterior_of

from .configurations import configuration_menu
from .profiles import Menu, Profile, Types

MAX_PATIENCE_BANDS = 5
MAX_COST_BANDS = 4
BUDGETS_PER_MENU = 10
"""All the plans of a menu together may spend this many times the budget."""

_UNTOLD, _TOLD = Track(False, 0), Track(True, 1)
_STOP = -1


class Plan:
    """The policy that one search found: optimal if it was complete, else it stops where the search did."""

    pure: ClassVar[bool] = True

    def __init__(
        self, expander: Expander, max_turns: int, questions: dict[tuple[int, bool, int], int]
    ) -> None:
        self._expander, self._max_turns, self._questions = expander, max_turns, questions

    def act(self, view: View) -> int:
        """The planned question if there is one; else tell, if a turn remains for it, and recommend."""
        catalog = self._expander.catalog
        if view.catalog != catalog or view.max_turns != self._max_turns:
            raise InputError(f"this plan is for {catalog!r} with max_turns={self._max_turns}")
        if view.turns_left > 1:
            question = self._questions.get((view.questions, view.told, int(self._expander.key(view))))
            if question is not None:
                return question
            if not view.told:
                return view.tell()
        goal = posterior_of(view, self._expander.population.noise).likeliest()
        return view.recommend(int(catalog.first_item[goal]))


class _PlanSearch(Search):
    """A search from every opening, read forwards to get its policy and that policy's exact profile."""

    def plan(self) -> tuple[Plan, Profile]:
        max_turns = self._stakes.max_turns
        profile, questions = Profile(max_turns), dict[tuple[int, bool, int], int]()
        profile.wins[0], profile.ends_untold[0] = self._opening_top, max_turns == 1
        reach = {_UNTOLD: self._opening_chance.astype(np.float64), _TOLD: np.zeros(len(self._opening_chance))}
        for asked, layer in self._layers.items():
            if not len(layer.expanded):
                break
            following = len(self._layers[asked + 1].keys) if asked + 1 in self._layers else 0
            arriving = {track: reach[track][layer.expanded] for track in reach}
            for track in (_UNTOLD, _TOLD):
                best = self._best_questions(asked, track)
                flow = arriving[track] * (best != _STOP)
                if not track.told:
                    arriving[_TOLD] = arriving[_TOLD] + arriving[_UNTOLD] - flow
                    profile.asks_untold[asked + 1] = flow.sum()
                    profile.ends_untold[asked + 1] = flow.sum() * (max_turns - asked == 2)
                rows = np.flatnonzero(flow)
                profile.asks[asked + 1] += flow.sum()
                profile.wins[asked] -= flow @ layer.top[layer.expanded]
                profile.wins[asked + 1] += flow[rows] @ layer.expected_top[rows, best[rows]]
                for key, question in zip(layer.keys[layer.expanded[rows]], best[rows], strict=True):
                    questions[asked, track.told, int(key)] = int(question)
                row, attribute = np.divmod(layer.edge_question, layer.expected_top.shape[1])
                onward = flow[row] * (best[row] == attribute) * layer.edge_chance
                reach[track] = np.bincount(layer.edge_child, onward, following).astype(np.float64)
        return Plan(self._expander, max_turns, questions), profile

    def _best_questions(self, asked: int, track: Track) -> Ints:
        """For each expanded node, the question to ask, or `_STOP` where telling or recommending is as good."""
        nodes, solution = self._layers[asked].expanded, self._solve(track, False)
        if asked not in solution.asking:
            return np.full(len(nodes), _STOP)
        otherwise = 0.0 if track.told else self._solve(_TOLD, False).gains[asked][nodes]
        worthwhile = solution.gains[asked][nodes] > otherwise + TIE * self._stakes.stay[asked]
        return np.where(worthwhile, solution.asking[asked].argmax(axis=1), _STOP)


def solve_plan(catalog: Catalog, population: Population, max_turns: int, budget: int) -> tuple[Plan, Profile]:
    """The best policy for a population that a search of `budget` nodes finds, and its exact profile."""
    return _PlanSearch(Expander(catalog, population), Stakes(population, max_turns), None, budget).plan()


@lru_cache(maxsize=4)
def plan_menu(catalog: Catalog, population: Population, max_turns: int, budget: int) -> Menu:
    """A plan for each of the population's `segments`, then the ten configurations.

    It depends on its arguments alone, never on the customers met so far.
    """
    parts = dict(segments(catalog, population, max_turns))
    each = min(budget, BUDGETS_PER_MENU * budget // len(parts))
    entries: list[tuple[str, Policy, Profile]] = [
        (name, *solve_plan(catalog, part, max_turns, each)) for name, part in parts.items()
    ]
    ten = configuration_menu(catalog, population, max_turns, budget)
    entries += zip(ten.names, ten.policies, ten.profiles, strict=True)
    names, policies, profiles = zip(*entries, strict=True)
    return Menu(names, policies, profiles, ten.depth)


def segments(catalog: Catalog, population: Population, max_turns: int) -> Iterator[tuple[str, Population]]:
    """The population within each range of patience, for each question cost and for all costs together.

    Telling is free unless turns are scarce, and only then are those who care told apart.
    """
    types = Types.of(population, max_turns)
    present = types.weight > 0
    patience = bands(types.patience.astype(np.float64), types.weight, MAX_PATIENCE_BANDS)
    costs: list[Bools] = [present, *bands(types.cost, types.weight, MAX_COST_BANDS)]
    scarce = max_turns - 2 < min(int(types.patience[present].max()), len(catalog.attributes))
    cares: list[Bools] = [present, *(bands(types.cares, types.weight, 2) if scarce else [])]
    seen = set()
    for first, last in itertools.combinations_with_replacement(range(len(patience)), 2):
        for cost, care in itertools.product(costs, cares):
            members = np.flatnonzero(np.any(patience[first : last + 1], axis=0) & cost & care)
            if len(members) and members.tobytes() not in seen:
                seen.add(members.tobytes())
                part = [population.types[member] for member in members]
                name = f"plan {len(seen)}: {_describe(part)}"
                yield name, replace(population, types=part, weights=types.weight[members].tolist())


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


def _describe(types: list[Customer]) -> str:
    def span(values: list[float]) -> str:
        return f"{min(values):g}" if min(values) == max(values) else f"{min(values):g} to {max(values):g}"

    patience = span([np.inf if kind.patience is None else kind.patience for kind in types])
    return f"patience {patience}, cost {span([kind.question_cost for kind in types])}"
