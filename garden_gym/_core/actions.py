"""The numbering of actions. Nothing else does arithmetic on an action's number."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Kind = Literal["ask", "tell", "recommend", "unreadable"]


class Actions:
    """The actions of one catalog. A question's number is its attribute's position.

    Where an action may be None, that is a turn spent on an unreadable message.
    """

    def __init__(self, attributes: int, items: int) -> None:
        self.asks = range(attributes)
        self.tell = attributes
        self.demands = range(attributes + 1)
        """The questions and the tell."""
        self.recommendations = range(attributes + 1, attributes + 1 + items)
        """By item."""

    def kind(self, action: int | None) -> Kind:
        """What sort of move an action is."""
        if action is None:
            return "unreadable"
        if action < self.tell:
            return "ask"
        return "tell" if action == self.tell else "recommend"

    def item(self, action: int | None) -> int | None:
        """The index of the item that an action recommends, if it recommends one."""
        start, stop = self.recommendations.start, self.recommendations.stop
        return action - start if action is not None and start <= action < stop else None

    def table(self, *, ask: ArrayLike, tell: ArrayLike, recommend: ArrayLike) -> NDArray[Any]:
        """One entry an action, along the last axis. A single value stands for all of its kind."""
        parts = [np.asarray(part) for part in (ask, tell, recommend)]
        rows = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
        table = np.empty((*rows, self.recommendations.stop), dtype=np.result_type(*parts))
        tell_at, first = self.tell, self.recommendations.start
        table[..., :tell_at], table[..., tell_at:first], table[..., first:] = parts
        return table
