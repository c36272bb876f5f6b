"""A policy's tree under the v1 rules, a whole turn at a time."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..._core import (
    ANSWERED,
    INDIFFERENT,
    OPEN,
    STATED,
    STATUSES,
    STOOD,
    Caller,
    Offers,
    RulesV1,
    Standing,
    Turn,
    View,
    case_cells,
    flexibility,
    shelves,
)
from ..._support import Floats, Ints, batches
from ..tree import VIEWS_A_BATCH, BudgetExceeded, Ending, Tree, Walk
from .graph import Graph

_EDGES_PER_WORD = 10
"""Many edges lead to each word, so a turn may add this many times the edges that the budget has words for."""
_WORD, _WARNED, _TOLD, _REFUSED = range(4)
"""The columns of a state. The last is an item's index, or -1."""
_REACH, _ASKED, _REPEATED = range(3)
"""The columns of a flow: a state's reach, times its mean questions, and times the chance of a repeat."""


class TreeV1(Tree, RulesV1):
    """Walks over a graph of words, which all policies share."""

    @cached_property
    def graph(self) -> Graph:
        """The words that policies have reached so far."""
        return Graph(self.catalog, self.population)

    @cached_property
    def _said(self) -> dict[int, list[tuple[int, ...]]]:
        return {}

    def walk(self, caller: Caller, budget: int) -> Walk:
        walk, views_left = Walk(self, [], {}, {}), self.views_within(budget)

        def within_budget(chances: Floats, growth: int) -> Floats:
            if len(chances) * growth * self.graph.word_price > budget:
                raise BudgetExceeded
            return chances

        words, chances = self.graph.openings(within_budget)
        states = np.stack([words, 0 * words, 0 * words, 0 * words - 1], axis=1)
        flows, parents = chances[:, None] * [1, 0, 0], list[View]()
        for turns in range(self.max_turns):
            views_left -= len(states)
            if views_left < 0:
                raise BudgetExceeded
            views = [self._view(turns, *state) for state in states.tolist()]
            walk.parents.update(zip(views, parents, strict=False))
            chosen = [
                action
                for start in range(0, len(views), VIEWS_A_BATCH)
                for action in caller.act_all(views[start : start + VIEWS_A_BATCH], walk.story)
            ]
            walk.actions.update(zip(views, chosen, strict=True))
            actions = np.array(chosen)
            demanding = np.isin(actions, self.catalog.actions.demands)
            steps = [
                self._demand(walk, views, np.flatnonzero(demanding), states, flows.copy(), actions, budget),
                self._end(walk, views, np.flatnonzero(~demanding), states, flows, actions),
            ]
            sources, states, flows = map(np.concatenate, zip(*steps, strict=True))
            if not len(states):
                break
            keys = np.ravel_multi_index(
                tuple((np.add(states, [0, 0, 0, 1])).T), (len(self.graph.words), 2, 2, len(self.catalog) + 1)
            )
            _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
            states, parents = states[first], [views[source] for source in sources[first].tolist()]
            flows = np.stack([np.bincount(merged, column) for column in flows.T], axis=1)
        return walk

    def _demand(
        self,
        walk: Walk,
        views: list[View],
        rows: Ints,
        states: Ints,
        flows: Floats,
        actions: Ints,
        budget: int,
    ) -> tuple[Ints, Ints, Floats]:
        graph, turns = self.graph, views[0].turns
        asking = rows[actions[rows] != self.catalog.actions.tell]
        again = asking[graph.words[states[asking, _WORD], actions[asking]] != OPEN]
        flows[asking, _ASKED] += flows[asking, _REACH]
        flows[again, _REPEATED] = flows[again, _REACH]
        listening = (states[rows, _WARNED] == 0) & (states[rows, _REFUSED] < 0) & (turns + 1 < self.max_turns)
        leaving = [Turn(action, left=True) for action in self.catalog.actions.demands]
        for row, action, some_stay, flow in zip(
            rows.tolist(), actions[rows].tolist(), listening.tolist(), flows[rows].tolist(), strict=True
        ):
            view = views[row]
            self._add(walk, view, leaving[action], Standing(view.demands, some_stay, view.warned), flow, 1.0)

        staying = [w for w in (0, 1) if self.share(Standing(turns + 1, warned=bool(w))).weight > 0]
        rows = rows[listening & bool(staying)]
        moves = states[rows, _WORD] * graph.demands + actions[rows]
        if graph.price(graph.branching(moves).sum(), new_words=True) > _EDGES_PER_WORD * budget:
            raise BudgetExceeded
        source, children, chances = graph.follow(moves)
        source = np.tile(rows[source], len(staying))
        following = states[source]
        following[:, _WORD], following[:, _WARNED] = (
            np.tile(children, len(staying)),
            np.repeat(staying, len(children)),
        )
        following[:, _TOLD] |= actions[source] == self.catalog.actions.tell
        return source, following, flows[source] * np.tile(chances, len(staying))[:, None]

    def _end(
        self, walk: Walk, views: list[View], rows: Ints, states: Ints, flows: Floats, actions: Ints
    ) -> tuple[Ints, Ints, Floats]:
        graph, numbering = self.graph, self.catalog.actions
        # By action: the item that it offers, or -1.
        items = numbering.table(ask=-1, tell=-1, recommend=range(len(self.catalog)), hand_over=-1)[actions]
        sizes = case_cells(self.catalog, flexibility(graph.words[states[rows, _WORD]], graph.talk.flexible))
        success, misled = np.zeros((2, len(rows)))
        for batch in batches(sizes) if len(rows) else ():
            success[batch], misled[batch] = self._chances(states[rows[batch]], items[rows[batch]])
        may_refuse = (items[rows] >= 0) & (states[rows, _REFUSED] < 0) & (views[0].turns_left > 1)
        retry = may_refuse * self.population.retry
        refusal = retry * (1 - success)
        columns = rows, actions[rows], flows[rows], 1 - refusal, success, misled * (1 - retry)
        for row, action, flow, luck, right, wrong in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            if luck > 0:
                view = views[row]
                standing = Standing(view.demands, False, view.warned)
                self._add(walk, view, Turn(action), standing, flow, luck, right / luck, wrong / luck)
        rows, refusal = rows[refusal > 1e-14], refusal[refusal > 1e-14]
        following = states[rows]
        following[:, _REFUSED] = items[rows]
        return rows, following, flows[rows] * refusal[:, None]

    def _chances(self, states: Ints, items: Ints) -> tuple[Floats, Floats]:
        """Given any refusal: that the offer or shelf is right, and that an offer follows a mistake."""
        catalog, graph = self.catalog, self.graph
        words, rows, beliefs = (
            graph.words[states[:, _WORD]],
            np.arange(len(states)),
            graph.beliefs(states[:, _WORD]),
        )
        flexible, has_refused = flexibility(words, graph.talk.flexible), states[:, _REFUSED] >= 0
        offers = Offers(catalog, beliefs, flexible)
        if offers.slack.any():
            raise BudgetExceeded
        offered, refused = catalog.combination_of[items], catalog.combination_of[states[:, _REFUSED]]
        shelf = shelves(catalog, words, self.population.shelf, np.where(has_refused, refused, -1))
        shown = np.where(items[:, None] < 0, shelf, offered[:, None])
        excluded = has_refused * offers.right[rows, refused]
        either = offers.any_of(np.hstack([shown, np.where(has_refused, refused, shown[:, 0])[:, None]]))

        value, status = np.divmod(words, STATUSES)
        followed = (status >= ANSWERED) & (catalog.combinations[offered] == value)
        mistaken = np.zeros(beliefs.shape, dtype=np.bool_)
        for attribute, column in enumerate(catalog.combinations.T):
            mistaken |= followed[:, [attribute]] & (column != value[:, [attribute]])
        misled = (beliefs * mistaken).sum(axis=1)
        if has_refused.any():
            misled -= has_refused * Offers(catalog, beliefs * mistaken, flexible).right[rows, refused]
        possible = np.maximum(1 - excluded, 1e-300)
        return ((either - excluded) / possible).clip(0, 1), (misled / possible).clip(0, 1)

    def _add(
        self,
        walk: Walk,
        view: View,
        turn: Turn,
        standing: Standing,
        flow: list[float],
        luck: float,
        success: float = 0.0,
        misled: float = 0.0,
    ) -> None:
        (weight, cost, care), (reach, asked, repeated) = self.share(standing), flow
        if weight * reach > 0:
            charged = view.demands + turn.left + (view.refused_index is not None)
            browsing = self.population.browse * (turn.action == self.catalog.actions.hand_over)
            outcome = turn.left, success, charged * cost / weight, (not view.told) * care / weight
            path = asked / reach, browsing, repeated / reach, misled
            walk.endings.append(
                Ending(view, turn, reach * luck, reach * luck * weight, *outcome, standing, *path)
            )

    def _view(self, turns: int, word: int, warned: int, told: int, refused: int) -> View:
        said = self._said.get(word)
        if said is None:
            codes = [divmod(code, STATUSES) for code in self.graph.words[word].tolist()]
            said = self._said[word] = [
                tuple([value for value, status in codes if status == STATED]),
                tuple([value for value, status in codes if status >= ANSWERED]),
                tuple([value for value, status in codes if status == STOOD]),
                tuple([a for a, (_, status) in enumerate(codes) if status == INDIFFERENT]),
            ]
        stated, answers, stood, indifferent = said
        return View(
            *(
                self.catalog,
                self.max_turns,
                stated,
                (),
                answers,
                turns - told - (refused >= 0),
                bool(told),
                turns,
            ),
            rules="v1",
            indifferent_ids=indifferent,
            read_back_ids=stood,
            refused_index=None if refused < 0 else refused,
            warned=bool(warned),
        )
