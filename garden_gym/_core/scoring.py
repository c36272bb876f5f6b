"""How a dialogue is scored."""

from __future__ import annotations

from dataclasses import dataclass

UNTOLD_COST = 0.3
LEAVE_COST = 0.5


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
