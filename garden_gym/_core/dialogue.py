"""The record of one dialogue."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from . import wording as _wording
from .catalog import Catalog
from .population import Customer
from .rules import Outcome, ValueIds
from .view import View, stated_value


def named_values(catalog: Catalog, ids: Iterable[int]) -> dict[str, str]:
    """Value ids as names, by attribute."""
    return {catalog.attributes[catalog.attribute_of[v]]: catalog.value_names[v] for v in ids}


def unsure_reply(catalog: Catalog, volunteered: int | None) -> str:
    """The words of a customer who has no answer, and what they add."""
    if volunteered is None:
        return "I don't know."
    attribute, value = catalog.attributes[catalog.attribute_of[volunteered]], catalog.value_names[volunteered]
    return f"I don't know. By the way, the {attribute} should be {value}."


class Turn(NamedTuple):
    """An action and the value ids of the reply.

    `action` is None for an unreadable turn. A question with no `answer` drove the customer away, unless
    they were `unsure`: they stayed and gave no usable one, as only real customers do. `text` is what an
    agent that writes text wrote. `Dialogue.steps` gives the same by name.
    """

    action: int | None
    answer: int | None = None
    volunteered: int | None = None
    text: str | None = None
    unsure: bool = False


class NamedTurn(NamedTuple):
    """A turn by name. `target` is the attribute that was asked or the item that was recommended."""

    action: Literal["ask", "tell", "recommend", "unreadable"]
    target: str | None = None
    answer: str | None = None
    volunteered: Mapping[str, str] | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Dialogue:
    """What was said, turn by turn, and what is known once it is over.

    `goal` (a combination), `customer` and `outcome` are None before the end, and wherever the
    customer was not simulated. `rating` is on the scale of satisfaction. `confidence` is the chance
    of success that the agent claimed. `details` holds any further JSON data.
    """

    catalog: Catalog
    max_turns: int
    opening_ids: ValueIds
    turns: tuple[Turn, ...] = ()
    goal: int | None = None
    customer: Customer | None = None
    outcome: Outcome | None = None
    rating: float | None = None
    comment: str = ""
    agent: str = ""
    episode: int = 0
    courteous: bool = False
    confidence: float | None = None
    details: Mapping[str, object] = field(default_factory=dict, hash=False)

    def views(self) -> list[View]:
        """The view before each turn, then the one after the last."""
        views = [View(self.catalog, self.max_turns, self.opening_ids)]
        for turn in self.turns:
            views.append(views[-1].after(turn.action, turn.answer, turn.volunteered))
        return views

    @property
    def opening(self) -> dict[str, str]:
        """What the customer said first, by attribute."""
        return named_values(self.catalog, self.opening_ids)

    @property
    def steps(self) -> tuple[NamedTurn, ...]:
        """The turns by name."""
        return tuple(map(self._step, self.turns))

    @property
    def wanted(self) -> dict[str, str] | None:
        """The goal's values by attribute, if it is known."""
        catalog = self.catalog
        return None if self.goal is None else named_values(catalog, catalog.combinations[self.goal].tolist())

    @property
    def right(self) -> bool | None:
        """Whether the recommended item was right, by `details["right"]` or else the goal, if either says."""
        item, verdict = self.recommended, self.details.get("right")
        if item is None:
            return None
        if isinstance(verdict, bool):
            return verdict
        return None if self.goal is None else self.catalog.combination_of.item(item) == self.goal

    @property
    def recommended(self) -> int | None:
        """The index of the recommended item, if there is one."""
        action = self.turns[-1].action if self.turns else None
        tell = self.catalog.tell_action
        return action - tell - 1 if action is not None and action > tell else None

    @property
    def questions(self) -> int:
        """How many questions the agent asked."""
        return sum(self._asks(turn) for turn in self.turns)

    @property
    def told(self) -> bool:
        """Whether the agent told its plan."""
        return any(turn.action == self.catalog.tell_action for turn in self.turns)

    @property
    def lost_patience(self) -> bool:
        """Whether the last question drove the customer away."""
        last = self.turns[-1] if self.turns else Turn(None)
        return self._asks(last) and last.answer is None and not last.unsure

    @property
    def left(self) -> bool:
        """Whether the customer left, out of patience or of turns."""
        return self.lost_patience or (len(self.turns) >= self.max_turns and self.recommended is None)

    @property
    def finished(self) -> bool:
        """Whether the dialogue is over."""
        return self.left or self.recommended is not None

    def exchanges(self) -> list[tuple[str, str]]:
        """(the agent's words, the customer's) for the opening and for each turn. Silence is ""."""
        pairs = [("", _wording.opening(self.catalog, self.opening_ids))]
        pairs += [self._exchange(view, turn) for view, turn in zip(self.views(), self.turns, strict=False)]
        if self.left and not self.lost_patience:
            pairs[-1] = pairs[-1][0], f"{pairs[-1][1]} {_wording.GOODBYE_OUT_OF_TURNS}"
        return pairs

    def transcript(self) -> str:
        """The dialogue in plain English, a line an utterance. It shows nothing that is hidden."""
        return "\n".join(
            f"{speaker}: {_wording.printable(words)}"
            for pair in self.exchanges()
            for speaker, words in zip(("Agent", "Customer"), pair, strict=True)
            if words
        )

    def _asks(self, turn: Turn) -> bool:
        return turn.action is not None and turn.action < self.catalog.tell_action

    def _step(self, turn: Turn) -> NamedTurn:
        catalog, action = self.catalog, turn.action
        if action is None or action == catalog.tell_action:
            return NamedTurn("unreadable" if action is None else "tell")
        if action > catalog.tell_action:
            return NamedTurn("recommend", catalog.items[action - catalog.tell_action - 1].name)
        answer = None if turn.answer is None else catalog.value_names[turn.answer]
        added = None if turn.volunteered is None else named_values(catalog, [turn.volunteered])
        return NamedTurn("ask", catalog.attributes[action], answer, added)

    def _exchange(self, view: View, turn: Turn) -> tuple[str, str]:
        catalog, action = self.catalog, turn.action
        if action is None:
            return (turn.text or "").strip()[:200] or "...", _wording.NOT_UNDERSTOOD
        if action == catalog.tell_action:
            return _wording.PLAN, _wording.PLAN_HEARD
        if action > catalog.tell_action:
            item = action - catalog.tell_action - 1
            return _wording.recommendation(catalog, item, courteous=self.courteous), ""
        asked = _wording.question(catalog, action, courteous=self.courteous)
        if turn.answer is None:
            return asked, unsure_reply(
                catalog, turn.volunteered
            ) if turn.unsure else _wording.GOODBYE_IMPATIENT
        repeated = stated_value(view, action) is not None
        return asked, _wording.reply(catalog, turn.answer, turn.volunteered, repeated=repeated)
