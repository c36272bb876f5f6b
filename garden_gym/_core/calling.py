"""Calling a user's policy, so that whatever goes wrong is reported with its dialogue."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from .._support import InputError, check_number, describe_exception
from .dialogue import Dialogue
from .view import View

Story = Callable[[View], Dialogue]
"""Gives a dialogue that leads to a view."""

_Result = TypeVar("_Result")


class Policy(Protocol):
    """Anything with `act(view) -> int`. No base class is needed.

    These members are optional:

    - `pure = True` promises that the action depends on the view alone, which allows exact figures.
    - `reset()` is called before each sampled dialogue, and `seed(seed)` once before sampling.
    - `confidence(view)` is the chance of success that the agent claims when it recommends.
    - `act_batch(views)` gives a pure policy's actions for many views at once.
    - `courteous = True` adds courtesy words to its transcripts.
    """

    def act(self, view: View, /) -> int:
        """The action to take."""


class AgentError(RuntimeError):
    """An agent raised or returned nonsense. `dialogue` is what had been said by then."""

    def __init__(self, agent: str, problem: str, dialogue: Dialogue | None = None) -> None:
        super().__init__(agent, problem, dialogue)
        self.agent, self.problem, self.dialogue = agent, problem, dialogue

    def __str__(self) -> str:
        report = f"agent {self.agent!r} {self.problem}"
        if self.dialogue is None:
            return report
        return "\n  ".join([f"{report}, in this dialogue:", *self.dialogue.transcript().splitlines()])


class Caller:
    """A named policy whose every call is checked."""

    def __init__(self, policy: Policy, name: str | None = None) -> None:
        self.policy = policy
        self.name = name or type(policy).__name__
        if isinstance(policy, type) or not callable(getattr(policy, "act", None)):
            raise InputError(f"agent {self.name!r} must be an object with a method act(view)")
        self.pure = getattr(policy, "pure", False) is True
        self.courteous = getattr(policy, "courteous", False) is True

    def act(self, view: View, story: Story) -> int:
        """The policy's action."""
        return self._checked(self._call(self.policy.act, view, story), view, story)

    def act_all(self, views: Sequence[View], story: Story) -> list[int]:
        """Its action in each view, in one call if it has `act_batch`."""
        act_batch = getattr(self.policy, "act_batch", None)
        if act_batch is None or _overrides_act(self.policy):
            return [self.act(view, story) for view in views]
        actions = self._call(lambda _: list(act_batch(views)), views[0], story)
        if len(actions) != len(views):
            raise AgentError(self.name, f"returned {len(actions)} actions for {len(views)} views")
        if set(map(type, actions)) == {int} and 0 <= min(actions) <= max(actions) < views[0].n_actions:
            return actions
        return [self._checked(action, view, story) for action, view in zip(actions, views, strict=True)]

    def confidence(self, view: View, story: Story) -> float | None:
        """The chance of success that it claims, if it makes claims."""
        claim = getattr(self.policy, "confidence", None)
        if not callable(claim):
            return None
        return self._call(lambda _: check_number("confidence", claim(view), 0, 1 + 1e-6), view, story)

    def notify(self, method: str, *arguments: object) -> None:
        """Call an optional method, such as `reset` or `seed`."""
        hook = getattr(self.policy, method, None)
        try:
            if callable(hook):
                hook(*arguments)
        except (Exception, SystemExit) as error:
            raise AgentError(self.name, f"raised {describe_exception(error)} in {method}()") from error

    def _call(self, method: Callable[[View], _Result], view: View, story: Story) -> _Result:
        try:
            return method(view)
        except (Exception, SystemExit) as error:
            raise AgentError(self.name, f"raised {describe_exception(error)}", story(view)) from error

    def _checked(self, action: object, view: View, story: Story) -> int:
        try:
            index = -1 if isinstance(action, bool | np.bool_) else operator.index(action)  # type: ignore[arg-type]
        except TypeError:
            index = -1
        if not 0 <= index < view.n_actions:
            wanted = f"an action from 0 to {view.n_actions - 1}"
            raise AgentError(self.name, f"returned {action!r:.80} instead of {wanted}", story(view))
        return index


def _overrides_act(policy: Policy) -> bool:
    """Whether its `act` is newer than its `act_batch`, which then no longer speaks for it."""
    for owner in (policy, *type(policy).__mro__):
        members = getattr(owner, "__dict__", ())
        if "act" in members or "act_batch" in members:
            return "act_batch" not in members
    return False
