"""Which actions can help."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._support import Mask
from .catalog import Catalog, ValueIds


def statement_masks(catalog: Catalog, values: ArrayLike) -> Mask:
    """For each value, what stating it leaves: the other questions, the tell, and the items that have it."""
    stated = np.asarray(values, dtype=np.int64)[:, None]
    attributes = np.array(catalog.attribute_of)[stated]
    fits = catalog.combinations.T[attributes[:, 0]] == stated
    others = np.array(catalog.actions.asks) != attributes
    return catalog.actions.table(ask=others, tell=True, recommend=fits[:, catalog.combination_of]).view(
        np.int8
    )


def action_mask(catalog: Catalog, stated: ValueIds, *, told: bool) -> Mask:
    """1 for each action that can help, given the values stated unprompted."""
    mask: Mask = statement_masks(catalog, stated).min(axis=0, initial=1)
    mask[catalog.actions.tell] = not told
    return mask
