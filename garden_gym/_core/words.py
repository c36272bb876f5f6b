"""The customer's word on each attribute as one row of codes, for work on many views at once.

A code is a status, plus `STATUSES` × the value id where the status has a value.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._support import Floats, Ints
from .belief import Evidence
from .catalog import Catalog
from .view import View

OPEN, UNSURE, INDIFFERENT, STATED, ANSWERED, STOOD = range(6)
STATUSES = 6
NO_OFFER = -1
KNOWN_WORD = "_word"
"""The attribute in which a view that was made from its codes keeps them."""


def word_of(view: View) -> tuple[int, ...]:
    """The codes of one view."""
    known: tuple[int, ...] | None = vars(view).get(KNOWN_WORD)
    if known is not None:
        return known
    codes, attribute_of = [OPEN] * len(view.catalog.attributes), view.catalog.attribute_of
    for status, attributes in ((UNSURE, view.unanswered), (INDIFFERENT, view.indifferent_ids)):
        for attribute in attributes:
            codes[attribute] = status
    for status, ids in ((ANSWERED, view.answer_ids), (STOOD, view.read_back_ids), (STATED, view.stated_ids)):
        for value in ids:
            codes[attribute_of[value]] = STATUSES * value + status
    return tuple(codes)


def refused_in(view: View) -> int:
    """The combination that was turned down, or `NO_OFFER`."""
    return NO_OFFER if view.refused_index is None else view.catalog.combination_of.item(view.refused_index)


def weigh_words(catalog: Catalog, evidence: Evidence, words: Ints, refused: Ints) -> Floats:
    """The belief over combinations after each word and refusal, as `posterior_of` gives it for one."""
    value, status = np.divmod(words, STATUSES)
    rows, attributes = np.nonzero(status >= STATED)
    counts = np.zeros((3, len(words), catalog.n_values))
    counts[status[rows, attributes] - STATED, rows, value[rows, attributes]] = 1
    suited = np.zeros((len(words), len(catalog.prior)), dtype=np.bool_)
    suited[refused != NO_OFFER] = True
    if suited.any():
        for attribute, column in enumerate(catalog.combinations.T):
            suited &= (column == column[refused, None]) | (status[:, [attribute]] == INDIFFERENT)
    return evidence.weigh(counts[0], counts[1], stood=counts[2], ruled_out=suited)


def flexibility(words: Ints, while_open: Sequence[float] | float) -> Floats:
    """The chance that the customer does not mind each attribute."""
    return np.where(words <= UNSURE, while_open, words == INDIFFERENT).astype(np.float64)


def shelves(catalog: Catalog, words: Ints, size: int, refused: Ints | None = None) -> Ints:
    """The combinations on each word's shelf, in order. Where only the refused one is left, it fills up."""
    order = catalog.by_popularity
    value, status = np.divmod(words, STATUSES)
    differences = np.zeros((len(words), len(order)), dtype=np.int8)
    for attribute, column in enumerate(catalog.combinations[order].T):
        differences += (column != value[:, [attribute]]) & (status[:, [attribute]] >= STATED)
    if refused is not None:
        differences[order == refused[:, None]] = len(catalog.attributes) + 1
    return order[np.argsort(differences, axis=1, kind="stable")[:, :size]]


def shelf_items(view: View, size: int) -> tuple[int, ...]:
    """The items that a hand-over shows: the first of each combination on the shelf."""
    refused = refused_in(view)
    shelf = shelves(view.catalog, np.array([word_of(view)]), size, np.array([refused]))[0]
    return tuple(view.catalog.first_item[shelf[shelf != refused]].tolist())
