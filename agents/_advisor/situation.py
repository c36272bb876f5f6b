"""One call's view, bounds, refusals and stock, and the advice that follows."""

from __future__ import annotations

from itertools import islice

import numpy as np

from garden_gym import InputError, Solver, View
from garden_gym._core import lookalikes, name_action, posterior_of, prospects_in, refused_in
from garden_gym._solver import Estimate, Limits
from garden_gym._support import Bools

from .advice import Advice, Step, reason_for
from .inventory import ITEMS_LISTED, Inventory


class Situation:
    """It is *plain*, and goes to the solver, if the rules can say all of it and everything is in stock."""

    def __init__(
        self,
        solver: Solver,
        inventory: Inventory,
        view: View,
        bounds: dict[int, Bools],
        refused: list[int],
        in_stock: Bools,
    ) -> None:
        self._solver, self._inventory, self._view, self._wishes = solver, inventory, view, dict(bounds)
        owners, allowed = view.catalog.combination_of, in_stock.copy()
        allowed[refused] = False
        if not allowed.any():
            raise InputError("there is nothing to offer: every item is out of stock or was refused")
        # Where a question was asked again, the commonest answer counts.
        for value in (*sorted(view.answer_ids, key=view.answer_ids.count), *view.stated_ids):
            attribute = view.catalog.about(value)
            self._wishes[attribute] = (inventory.columns[attribute] == value) & bounds.get(attribute, True)
        self._misses, outside = inventory.misses(self._wishes.values()), inventory.misses(bounds.values())
        within, fits = outside == outside.min(), self._misses == 0
        by_rules = not bounds and len(set(owners[refused])) <= (view.rules != "v0")
        self._plain = by_rules and bool(in_stock.all())

        # A refusal speaks against all items with the same values, unless nothing else fits.
        wrong = np.unique(owners[refused][within[refused]])
        others = allowed & ~np.isin(owners, wrong)
        doubtful = self._plain and view.answer_ids and others.any()
        if refused and not (others & fits).any() and not doubtful:
            self._plain = False
            if (allowed & fits).any() or not others.any():
                wrong, others = wrong[:0], allowed
        self._ranked = self._nearest = inventory.nearest(self._misses, others)
        if self._plain:
            self._nearest = inventory.nearest(self._misses, others, by_rules=True)
        shelf = inventory.distinct(self._nearest, combinations=True)
        self._shelf = list(islice(shelf, solver.population.shelf + 1))
        if self._plain:
            self._appraisal = solver.appraise(view)
        else:
            kept, whole = (np.bincount(owners, inventory.popularity * part) for part in (within, 1))
            offerable = np.bincount(owners, others & within) > 0
            limits = Limits(kept / whole, offerable, wrong.tolist(), owners[self._shelf].tolist())
            self._appraisal = Estimate(view, solver.population, (), solver.appraise, limits=limits)

    def advice(self) -> Advice:
        """The best step, with all that a page needs to show it."""
        view, inventory, appraisal, ranked = self._view, self._inventory, self._appraisal, self._ranked
        actions, chosen, (chances, on_shelf) = view.catalog.actions, appraisal.best_action, self._chances()
        if isinstance(appraisal, Estimate):
            useful = np.flatnonzero(appraisal.demands > -np.inf).tolist()
        else:
            useful = [a for a in actions.demands if view.action_mask()[a] and a not in view.unanswered]
        offers = {self._item(action): action for action in (chosen, *chances) if action in chances}
        useful += [offers[item] for item in islice(inventory.distinct(offers), ITEMS_LISTED)]
        useful += [actions.hand_over] * (view.rules != "v0")
        best, others = self._step(chosen), [self._step(action) for action in useful if action != chosen]
        others.sort(key=lambda step: -step.value)
        reason = reason_for(appraisal, best, others, chances, on_shelf)
        if best.action == "tell" and view.rules == "v0" and self._plain:
            reason += f" Then {view.action_name(self._solver.best_action(view.after(view.tell())))}."

        shelf = self._shelf[: self._solver.population.shelf * (view.rules != "v0")]
        shown = [self._item(chosen)] if best.action == "recommend" else shelf * (best.action == "hand_over")
        next_best = list(islice(inventory.distinct(ranked, shown=shown), ITEMS_LISTED))
        # An earlier answer to the same question must not narrow its options.
        misses = self._misses - ~self._wishes[chosen] if chosen in self._wishes else self._misses
        fitting, nearest = (ranked[count[ranked] == count[ranked].min()] for count in (misses, self._misses))
        if relax := inventory.relaxations(self._wishes, nearest) if self._misses[ranked[0]] else ():
            lacking = "No item" if self._misses.min() else "Nothing that is left"
            reason = f"{lacking} has all that was stated, so the nearest ones count: {relax[0]}. {reason}"
        return Advice(
            **vars(best),
            reason=reason,
            alternatives=tuple(others),
            confidence=max(chances.values()),
            exact=appraisal.exact,
            upper=appraisal.upper,
            shelf=tuple(view.catalog.items[item].name for item in shelf),
            options=inventory.options(chosen, fitting) if best.action == "ask" else (),
            items=inventory.offered(shown),
            next_best=inventory.offered(next_best),
            unmet=tuple(inventory.unmet(self._wishes, item) for item in shown + next_best),
            relax=relax,
        )

    def _item(self, offer: int) -> int:
        """The item that stands for the combination which an action offers."""
        catalog = self._view.catalog
        return self._nearest.item((catalog.combination_of[self._nearest] == catalog.offered(offer)).argmax())

    def _step(self, action: int) -> Step:
        catalog = self._view.catalog
        kind, target = name_action(catalog, action)
        target = catalog.items[self._item(action)].name if kind == "recommend" else target
        return Step(action=kind, target=target, value=self._appraisal.action_value(action))

    def _chances(self) -> tuple[dict[int, float], float]:
        """Of the likeliest distinct offers and the chosen one, by action, and of the shelf."""
        view, appraisal, population = self._view, self._appraisal, self._solver.population
        catalog, right = view.catalog, np.zeros(len(view.catalog.prior))
        if isinstance(appraisal, Estimate):
            goals, right[appraisal.offers], on_shelf = appraisal.offers, appraisal.right, appraisal.on_shelf
        else:
            goals, belief = posterior_of(view, population)
            right[goals], on_shelf = belief, 0.0
            if view.rules != "v0":
                right, on_shelf, _ = prospects_in([view], population)[0]
                goals = np.unique(lookalikes(catalog, sum(1 << a for a in view.indifferent_ids))[goals])
        goals = goals[goals != refused_in(view)] if self._plain else goals
        listed = goals[np.argsort(-right[goals], kind="stable")[:ITEMS_LISTED]].tolist()
        listed = listed or [catalog.combination_of.item(self._shelf[0])]
        listed += [] if (chosen := catalog.offered(appraisal.best_action)) is None else [chosen]
        return {catalog.offer(goal): right.item(goal) for goal in listed}, on_shelf
