"""The value of every action in one view, under the v1 rules."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._core import (
    Population,
    Standing,
    View,
    open_indices,
    posterior_of,
    prospects_in,
    refused_in,
    standing_in,
)
from ..._support import TIE, Floats, Ints, batches, first_best
from ..appraisal import Appraisal
from ..bundles import answer_hits, bundle_values
from .endings import FirstOffers
from .values import Values, raw_reward


class Place(NamedTuple):
    """Where a view stands in a search. `upper` is None where `values` are the true ones."""

    word: int
    values: Values
    upper: Values | None = None


class AppraisalV1(Appraisal):
    """With a `depth`, for an agent that will make at most so many more demands."""

    def __init__(
        self,
        view: View,
        place: Place,
        without: Collection[str],
        appraise: Callable[[View], Appraisal],
        depth: int | None = None,
    ) -> None:
        self.view, self._place, self._without, self._appraise = view, place, without, appraise
        word, values, upper = place
        self._graph, self._share = values.search.graph, values.stayers.share(standing_in(view))
        self._cost, self._told = self._share.cost / self._share.weight, int(view.told)
        self._refused = view.refused_index is not None
        self._spent = self._mean(raw_reward(self._share, 0.0, view.demands + self._refused))
        self._listening = not (self._refused or view.warned or view.turns_left == 1)

        endings, slack = values.search.endings, 0.0
        if self._refused:
            self._right, shelf, slack = prospects_in([view], self._graph.population)[0]
            self._offer = _second_offer(view, self._right)
            offering = self._right.item(self._offer)
        elif view.turns_left == 1:
            self._offer, offering = first_best(self._firsts.right[0]), endings.top.item(word)
        else:
            worth = endings.worth[word] - self._cost * endings.risk[word]
            self._offer, offering = endings.firsts.item(word, first_best(worth)), float(worth.max())
        if not self._refused:
            shelf, slack = endings.shelf.item(word), endings.slack.item(word)
        self._offering = self._spent + offering
        self._handing_over = self._spent + shelf - self._graph.population.browse

        self._demands = np.full(self._graph.demands, -np.inf)
        highest = -np.inf
        if self._listening and depth != 0:
            table = view.demands, view.turns_left, depth
            self._demands = values.demands(*table)[self._told, word] / self._share.weight
            if upper is not None:
                highest = upper.demands(*table)[self._told, word].max() / self._share.weight
                self._try_bundles(depth)
                self._put_off_telling()
        if view.told and view.answer_ids == view.read_back_ids:
            self._demands[-1] = -np.inf
        ending = max(self._offering, self._handing_over)
        self.value = max(ending, float(self._demands.max()))
        ending = min(ending + slack * (1 + self._cost + self._graph.population.browse), self._spent + 1)
        self.upper = max(self.value, ending, float(highest))
        self.exact = not slack and (upper is None or not self._listening)

    @cached_property
    def best_action(self) -> int:
        """Among the best actions: an offer, else handing over, else the first demand."""
        if self._offering >= self.value - TIE:
            return self.view.catalog.offer(self._offer)
        return self.view.hand_over() if self._handing_over >= self.value - TIE else first_best(self._demands)

    @property
    def expected_confidence(self) -> Floats:
        confidence: Floats = self._place.values.search.confidence[self._place.word, :-1]
        return confidence

    @property
    def information(self) -> Floats:
        """By demand: its value of information, or -inf for a question that is not open."""
        gains: Floats = self._place.values.search.information[self._place.word]
        return gains

    def action_values(self) -> Floats:
        catalog = self.view.catalog
        *asking, telling = map(self._value_of, catalog.actions.demands)
        goals = np.arange(len(catalog.prior))
        offering = np.concatenate(
            [self._offers(goals[part]) for part in batches(np.full_like(goals, len(goals)))]
        )
        handing_over = self._value_of(self.view.hand_over())
        return catalog.actions.table(
            ask=asking, tell=telling, recommend=offering[catalog.combination_of], hand_over=handing_over
        )

    def _value_of(self, action: int) -> float:
        view = self.view
        if (offered := view.catalog.offered(action)) is not None:
            return self._offers(np.array([offered])).item()
        if view.catalog.actions.kind(action) in self._without:
            return -np.inf
        if action == view.hand_over():
            return self._handing_over
        if not self._listening:
            return self._mean(raw_reward(self._share, 0.0, view.demands + self._refused + 1, left=True))
        return self._demands.item(action) if self._demands[action] > -np.inf else self._wasted_demand

    def _idle(self) -> float:
        if self.view.turns_left == 1:
            return self._mean(raw_reward(self._share, 0.0, self.view.demands + self._refused, left=True))
        return min(self._appraise(self.view.after(None)).value, self.value)

    @cached_property
    def _wasted_demand(self) -> float:
        view, values = self.view, self._place.values
        raw = values.leaving(view.demands).item(self._told)
        for warned in (False, True):
            following = replace(view, questions=view.questions + 1, turns=view.turns + 1, warned=warned)
            if (weight := values.stayers.share(standing_in(following)).weight) > 0:
                raw += weight * self._appraise(following).value
        return min(raw / self._share.weight, self.value)

    @cached_property
    def _firsts(self) -> FirstOffers:
        return FirstOffers(self._graph, np.array([self._place.word]), self._place.values.search.cells)

    def _offers(self, combinations: Ints) -> Floats:
        if self._refused:
            return self._spent + self._right[combinations]
        values: Floats = self._firsts.right[0, combinations]
        if self.view.turns_left > 1:
            risk = self._graph.population.retry * (1 - values)
            values = self._firsts.worth(0 * combinations, combinations) - self._cost * risk
        return self._spent + values

    def _mean(self, raw: Floats) -> float:
        return raw.item(self._told) / self._share.weight

    def _put_off_telling(self) -> None:
        """A rough search undervalues read-backs, and so would tell first and ask afterwards.

        Lowering the tell's bound to the best question's keeps it a bound, and turns that plan round.
        """
        view, (word, values, _), asking = self.view, self._place, self._demands[:-1].max()
        if self._graph.population.catch and view.answer_ids == view.read_back_ids and asking > -np.inf:
            telling_only = (
                values.demands(view.demands, view.turns_left, 1)[self._told, word, -1] / self._share.weight
            )
            if self._demands[-1] > telling_only + TIE and asking > max(self._offering, self._handing_over):
                self._demands[-1] = min(self._demands[-1], asking)

    def _try_bundles(self, depth: int | None) -> None:
        view = self.view
        if "ask" not in self._without:
            turns_left = view.turns_left if depth is None else min(view.turns_left, depth + 1)
            raw = bundles_from(view, self._place.values, turns_left, self._without)
            self._demands[:-1] = np.maximum(self._demands[:-1], raw / self._share.weight)


def after_refusal(view: View, prospects: tuple[Floats, float, float], population: Population) -> int:
    """The best action, from a row of `prospects_in`."""
    right, shelf, _ = prospects
    offer = _second_offer(view, right)
    return view.hand_over() if shelf - population.browse > right[offer] + TIE else view.catalog.offer(offer)


def _second_offer(view: View, right: Floats) -> int:
    others = right.copy()
    others[refused_in(view)] = -1
    return first_best(others)


def bundles_from(view: View, values: Values, turns_left: int, without: Collection[str]) -> Floats:
    """By attribute, the raw value of asking a list that starts with it, perhaps telling, and offering."""
    best, told, stayers = np.full(len(view.catalog.attributes), -np.inf), int(view.told), values.stayers
    for telling in range(1 + (not view.told and "tell" not in without)):
        lost, prices, stay = 0.0, [], []
        for made in range(view.demands + 1, view.demands + turns_left):
            # The list heeds no warning, so all whose patience is spent leave.
            lost += (values.leaving(made - 1) + _warned_leaving(values, made - 1, view.demands)).item(told)
            prices.append(lost + values.blind(made, 0.0).item(told or telling))
            stay.append(stayers.stay[made])
        bundles = bundle_values(
            view.catalog,
            posterior_of(view, values.population),
            open_indices(view),
            hits=answer_hits(view.catalog, values.population),
            stay=np.array(stay[telling:]),
            prices=np.array(prices[telling:]),
        )
        best = np.maximum(best, bundles)
    return best


def _warned_leaving(values: Values, made: int, start: int) -> Floats:
    warned = values.stayers.share(Standing(made, warned=True))
    return raw_reward(warned, 0.0, made + 1, left=True) * (made > start)
