"""Which actions can help."""

from __future__ import annotations

from collections.abc import Sequence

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


def mask_v0(catalog: Catalog, stated: ValueIds, *, told: bool) -> Mask:
    """1 for each action that can help, given the values stated unprompted."""
    mask: Mask = statement_masks(catalog, stated).min(axis=0, initial=1)
    mask[catalog.actions.tell] = not told
    return mask


def mask_v1(catalog: Catalog, open_: Sequence[int], *, news: bool, warned: bool, refused: int | None) -> Mask:
    """1 for each action that can help. `news` is whether a tell has anything to add."""
    listening = not warned and refused is None
    asks = [listening and attribute in open_ for attribute in catalog.actions.asks]
    items = refused is None or catalog.combination_of != catalog.combination_of[refused]
    return catalog.actions.table(ask=asks, tell=listening and news, recommend=items, hand_over=True).view(
        np.int8
    )
