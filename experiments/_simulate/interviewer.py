"""The agent that serves a model by default."""

from __future__ import annotations

import numpy as np

from garden_gym import View
from garden_gym._core import open_indices


class Interviewer:
    """Serves so that every trait shows: it asks in any order, reads back, and often offers a wrong item."""

    def __init__(self) -> None:
        self.seed(0)

    def seed(self, seed: int) -> None:
        """Start a stream of choices."""
        self._generator = np.random.default_rng(seed)

    def act(self, view: View) -> int:
        """The next action."""
        random, still_open = self._generator, open_indices(view)
        if not view.warned and view.refused_index is None and view.turns_left > 2:
            unread = view.rules != "v0" and view.answer_ids != view.read_back_ids
            if (unread and random.random() < 0.3) or (not still_open and (unread or not view.told)):
                return view.tell()
            if still_open and random.random() < 0.9:
                return int(random.choice(still_open))
        if view.rules == "v0":
            return view.recommend()
        endings = view.recommend(), view.hand_over(), view.recommend(int(random.integers(len(view.catalog))))
        return int(random.choice(endings if view.refused_index is None else endings[:2]))
