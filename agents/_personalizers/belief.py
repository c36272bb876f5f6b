"""What visits reveal about one customer's type."""

from __future__ import annotations

import math

import numpy as np

from garden_gym import Dialogue, Population
from garden_gym._core import LEAVE_COST, UNTOLD_COST, chance_of_success
from garden_gym._solver import Types

SHARPEST_RATING = 0.001
"""The noise assumed of clean ratings: misfits vanish, yet the nearest type always survives."""

_OUTLIER_SPREADS = 5
_LEAST_CHANCE = 1e-9


class TypeBelief:
    """A posterior over a population's types that no evidence can empty.

    `stayed` is the most demands that the customer is known to tolerate, and `left` whether that is all:
    one more drove them away, or they warned. `evidence` is each type's log-likelihood of the ratings
    and of the warnings that did not come, up to a constant.
    """

    def __init__(self, population: Population, max_turns: int, rating_noise: float) -> None:
        self._prior, self._population = Types.of(population, max_turns), population
        self._spread = max(rating_noise, SHARPEST_RATING)
        self.stayed, self.left = 0, False
        self.evidence = np.zeros(len(population.types))

    def update(self, dialogue: Dialogue) -> None:
        """Take in a finished visit. Where it contradicts earlier ones about patience, it prevails."""
        # Leaving after a refusal or at the turn limit says nothing of patience.
        stayed = dialogue.demands - (dialogue.lost_patience or dialogue.turns[-1].left)
        warnings = [turn.warned for turn in dialogue.turns if turn.action in dialogue.catalog.actions.demands]
        if dialogue.lost_patience or (stayed and warnings[stayed - 1]):
            self.stayed, self.left = stayed, True
        elif stayed > self.stayed:
            self.stayed, self.left = stayed, False
        if stayed and not self.left:
            silence = math.log(max(1 - self._population.warn, _LEAST_CHANCE))
            self.evidence = self.evidence + silence * (self._prior.patience == stayed)
        charged = dialogue.demands + dialogue.refused
        if dialogue.rating is not None and (charged or not dialogue.told):
            self._weigh(dialogue, charged, dialogue.rating)

    def types(self) -> Types:
        """The posterior. If no type has the patience seen, the nearest ones stand in, with that patience."""
        prior = self._prior
        patience = (
            np.full_like(prior.patience, self.stayed)
            if self.left
            else np.maximum(prior.patience, self.stayed)
        )
        distance = np.where(prior.weight > 0, abs(patience - prior.patience), np.inf)
        evidence = np.where(distance == distance.min(), self.evidence, -np.inf)
        weight = prior.weight * np.exp(evidence - evidence.max())
        return Types(patience, prior.cost, prior.cares, weight / weight.sum())

    def _weigh(self, dialogue: Dialogue, charged: int, rating: float) -> None:
        """The rating is the satisfaction plus Gaussian noise, and whether the item was right is hidden."""
        prior, action = self._prior, dialogue.turns[-1].action
        if_wrong = -charged * prior.cost - (not dialogue.told) * UNTOLD_COST * prior.cares
        if_wrong -= dialogue.handed_over * self._population.browse
        if dialogue.left or action is None:
            outcomes = [(1.0, -LEAVE_COST)]
        else:
            view = dialogue.views()[-2]
            right = chance_of_success(view, action, self._population)
            could_refuse = not (dialogue.handed_over or dialogue.refused) and view.turns_left > 1
            wrong = (1 - right) * (1 - could_refuse * self._population.retry)
            outcomes = [(max(right, _LEAST_CHANCE), 1.0), (max(wrong, _LEAST_CHANCE), 0.0)]
        farthest = max(1.0, _OUTLIER_SPREADS * self._spread)
        fits = [
            math.log(chance) - (np.minimum(abs(rating - bonus - if_wrong), farthest) / self._spread) ** 2 / 2
            for chance, bonus in outcomes
        ]
        self.evidence = self.evidence + np.logaddexp.reduce(fits)
        self.evidence -= self.evidence.max()
