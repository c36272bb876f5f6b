"""The rules of the shop as probabilities, with no random generator.

`Tree` sums over these functions. Speed forces two more forms, the environments' sampling and the
solver's batched expansion; tests prove each equal to this one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._support import Floats, Ints, Mask, check_count
from .catalog import Catalog

UNTOLD_COST = 0.3
LEAVE_COST = 0.5
MAX_TURNS = 500

ValueIds = tuple[int, ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class Outcome:
    """How a dialogue ended, item by item.

    `question_cost` is the total for all questions. `untold` means that they cared and were not told.
    """

    success: bool
    question_cost: float
    untold: bool
    left: bool

    @property
    def satisfaction(self) -> float:
        """The reward of the dialogue."""
        return satisfaction(self.success, self.question_cost, self.untold, self.left)


def satisfaction(success: float, question_cost: float, untold: float, left: float) -> float:
    """The reward. It is linear, so expected items give the expected reward."""
    return success - question_cost - UNTOLD_COST * untold - LEAVE_COST * left


def turn_limit(catalog: Catalog, max_turns: int | None) -> int:
    """`max_turns`, checked, or the catalog's default."""
    if max_turns is None:
        return 2 * len(catalog.attributes) + 4
    return check_count("max_turns", max_turns, 1, MAX_TURNS)


def answer_chances(size: int, noise: float) -> tuple[float, float]:
    """The chance of the right answer, and of each wrong one, for an attribute with `size` values."""
    return (1.0, 0.0) if size == 1 else (1 - noise, noise / (size - 1))


def additions(chance: float, attributes: Sequence[int]) -> list[tuple[float, int | None]]:
    """Which of `attributes` a customer adds unprompted (None for none), with its chance."""
    if not attributes:
        return [(1.0, None)]
    options = [(1 - chance, None), *((chance / len(attributes), a) for a in attributes)]
    return [option for option in options if option[0] > 0]


def openings(catalog: Catalog, extra: float) -> Iterator[tuple[float, ValueIds]]:
    """Every possible opening with its chance."""
    for chance, second in additions(extra, range(1, len(catalog.attributes))):
        columns = [0] if second is None else [0, second]
        said, owner = np.unique(catalog.combinations[:, columns], axis=0, return_inverse=True)
        for ids, mass in zip(said.tolist(), np.bincount(owner.ravel(), catalog.prior).tolist(), strict=True):
            if mass > 0:
                yield chance * mass, tuple(ids)


def replies(
    catalog: Catalog,
    goals: Ints,
    belief: Floats,
    attribute: int,
    unmentioned: Sequence[int],
    *,
    noise: float,
    volunteer: float,
) -> Iterator[tuple[float, int, int | None]]:
    """(chance, answer, volunteered value) when a customer who stays is asked what they have not stated.

    `belief` weighs the combinations `goals`. `unmentioned` are the attributes that they may volunteer.
    """
    offset, size = catalog.offsets[attribute], catalog.sizes[attribute]
    hit, miss = answer_chances(size, noise)
    truth = catalog.combinations[goals, attribute] - offset
    for chance, added in additions(volunteer, unmentioned):
        if added is None:
            table = np.bincount(truth, belief, size)[None]
        else:
            cells = (catalog.combinations[goals, added] - catalog.offsets[added]) * size + truth
            table = np.bincount(cells, belief, catalog.sizes[added] * size).reshape(-1, size)
        heard = chance * (hit * table + miss * (table.sum(axis=1, keepdims=True) - table))
        for row, chances in enumerate(heard.tolist()):
            volunteered = None if added is None else catalog.offsets[added] + row
            for value, probability in enumerate(chances):
                if probability > 0:
                    yield probability, offset + value, volunteered


def action_mask(catalog: Catalog, stated: ValueIds, *, told: bool) -> Mask:
    """1 for each action that can help, given the values stated unprompted."""
    mask = np.ones(catalog.n_actions, dtype=np.int8)
    fits = np.ones(len(catalog.prior), dtype=np.bool_)
    for value in stated:
        attribute = catalog.attribute_of[value]
        mask[attribute] = 0
        fits &= catalog.combinations[:, attribute] == value
    mask[catalog.tell_action] = not told
    mask[catalog.tell_action + 1 :] = fits[catalog.combination_of]
    return mask
