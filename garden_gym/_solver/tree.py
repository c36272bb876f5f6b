"""Summing over every dialogue that a pure policy can have."""

from __future__ import annotations

from typing import NamedTuple

from .._core import Branch, Caller, Dialogue, Rules, Turn, View, satisfaction

_GOALS_PER_NODE = 1_000
_BATCH = 4_096


class BudgetExceeded(Exception):
    """The tree has more nodes than its budget."""


class Ending(NamedTuple):
    """One way for a dialogue to end: `turn` is taken in `view`.

    `reach` is its chance if patience were no object, and `chance` its real one. The last three are
    the expected outcome, given this ending.
    """

    view: View
    turn: Turn
    reach: float
    chance: float
    left: bool
    success: float
    question_cost: float
    untold: float

    @property
    def satisfaction(self) -> float:
        """The expected reward, given this ending."""
        return satisfaction(self.success, self.question_cost, self.untold, self.left)


class Walk(NamedTuple):
    """A policy's whole tree: its endings, its action in each view, and one way to reach each view."""

    endings: list[Ending]
    actions: dict[View, int]
    parents: dict[View, tuple[View, Turn]]

    def story(self, view: View) -> Dialogue:
        """A dialogue that leads to the view."""
        turns = []
        while view in self.parents:
            view, turn = self.parents[view]
            turns.append(turn)
        return Dialogue(
            catalog=view.catalog,
            max_turns=view.max_turns,
            opening_ids=view.opening_ids,
            turns=tuple(turns[::-1]),
        )


class Tree(Rules):
    """The dialogues of one shop. Replies are worked out as policies reach them, and then shared."""

    def walk(self, caller: Caller, budget: int) -> Walk:
        """Ask the policy once in each view that it can reach.

        A view counts as one node, and one more for each 1,000 combinations of the catalog.
        """
        walk, layer = Walk([], {}, {}), self.openings()
        views_left = budget / (1 + len(self.catalog.prior) // _GOALS_PER_NODE)
        while layer:
            views_left -= len(layer)
            following: dict[View, float] = {}
            views = list(layer)
            for start in range(0, len(views), _BATCH):
                if len(following) > views_left:
                    raise BudgetExceeded
                batch = views[start : start + _BATCH]
                for view, action in zip(batch, caller.act_all(batch, walk.story), strict=True):
                    walk.actions[view], reach = action, layer[view]
                    for branch in self.outcomes(view, action):
                        if (child := branch.following) is None:
                            walk.endings.append(self._ending(view, branch, reach * branch.luck))
                            continue
                        if (known := following.get(child)) is None:
                            walk.parents[child] = view, branch.turn
                        following[child] = (known or 0.0) + reach * branch.luck
                    if len(following) > views_left:
                        raise BudgetExceeded
            layer = following
        return walk

    def _ending(self, view: View, branch: Branch, reach: float) -> Ending:
        (weight, cost, care), last = self.share(branch.standing), view.after_turn(branch.turn)
        outcome = branch.left, branch.success, last.questions * cost / weight, (not last.told) * care / weight
        return Ending(view, branch.turn, reach, reach * weight, *outcome)
