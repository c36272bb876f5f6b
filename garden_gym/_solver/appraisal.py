"""The value of every action in one view."""

from __future__ import annotations

from abc import ABC, abstractmethod

from .._core import View
from .._support import Floats, check_count


class Appraisal(ABC):
    """Expected satisfactions in one view, for the whole dialogue, if the agent plays best afterwards.

    Unless `exact`, they are lower bounds under v0 and estimates under v1, and the best action is truly
    worth at most `upper`. Get one from `Solver.appraise`.
    """

    view: View
    value: float
    """The value of the best action."""
    upper: float
    """An upper bound on the value of the best action."""
    exact: bool
    """Whether the values are the true ones."""

    @property
    @abstractmethod
    def best_action(self) -> int:
        """One of the best actions, and never a masked one."""

    @property
    @abstractmethod
    def expected_confidence(self) -> Floats:
        """The best offer's expected chance after each question; -inf for one that can teach nothing."""

    @abstractmethod
    def action_values(self) -> Floats:
        """The value of every action, masked ones too."""

    def action_value(self, action: int | None) -> float:
        """The value of one action. None is a turn spent on nothing."""
        if action is None:
            return self._idle()
        return self._value_of(check_count("an action", action, 0, self.view.n_actions - 1))

    def regret(self, action: int | None) -> float:
        """How much less than the best action this one is worth."""
        loss = self.value - self.action_value(action)
        return loss if loss > 1e-12 else 0.0

    @abstractmethod
    def _value_of(self, action: int) -> float: ...

    @abstractmethod
    def _idle(self) -> float: ...
