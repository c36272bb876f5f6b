"""The rules of one turn, as functions of arrays.

A *move* is an action without its item: 0..A-1 ask, A tells, A+1 recommends, and A+2 does nothing.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core import Catalog
from ..._support import Bools, Floats, Ints

NONE = -1


class Counters(NamedTuple):
    """All that decides when a dialogue ends. `wants_telling`: they care, and have not been told yet."""

    patience: Ints
    wants_telling: Bools
    questions: Ints
    turns: Ints


class Settled(NamedTuple):
    """The counters after a move, whether the customer answers it, and how it ends the dialogue."""

    counters: Counters
    answered: Bools
    over: Bools
    untold: Bools
    left: Bools


def settle(before: Counters, moves: Ints, tell: int, max_turns: int) -> Settled:
    """Count one move."""
    asking = moves < tell
    after = Counters(
        before.patience, before.wants_telling & (moves != tell), before.questions + asking, before.turns + 1
    )
    patient = after.questions <= after.patience
    left = (moves <= tell) & (~patient | (after.turns >= max_turns))
    over = left | (moves == tell + 1)
    return Settled(after, asking & patient, over, over & after.wants_telling, left)


def answer(catalog: Catalog, goals: Ints, attributes: Ints, luck: Floats, noise: float) -> Ints:
    """The value id of each answer. `luck` is uniform from 0 to 1, or 1 for an answer that is always true."""
    answers: Ints = catalog.combinations[goals, attributes]
    choices = np.take(catalog.sizes, attributes) - 1
    slips = ((luck < noise) & (choices > 0)).nonzero()[0]
    wrong = np.take(catalog.offsets, attributes[slips]) + _pick(luck[slips], noise, choices[slips])
    answers[slips] = wrong + (wrong >= answers[slips])
    return answers


def addition(unmentioned: Bools, luck: Floats, volunteer: float) -> Ints:
    """The attribute that each customer volunteers, of their row of `unmentioned`, or `NONE`."""
    added = np.full(len(luck), NONE)
    talkative = (luck < volunteer).nonzero()[0]
    counted = unmentioned[talkative].cumsum(axis=1)
    picked = (counted > _pick(luck[talkative], volunteer, counted[:, -1])[:, None]).argmax(axis=1)
    added[talkative] = np.where(counted[:, -1] > 0, picked, NONE)
    return added


def luck_edges(chance: float, choices: set[int]) -> Floats:
    """The luck from 0 to 1, cut wherever it changes a pick among any of these numbers of choices."""
    cuts = [chance * (k / count) for count in choices for k in range(1, count + 1)]
    return np.unique([0.0, *cuts, 1.0])


def _pick(luck: Floats, chance: float, choices: Ints) -> Ints:
    # A draw below a chance is uniform again once divided by it, and so also makes the choice.
    return (luck / chance * choices).astype(np.int64)
