"""The record of one dialogue."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from . import wording
from .catalog import Catalog, ValueIds
from .population import Customer
from .scoring import Outcome
from .turn import NamedTurn, Turn
from .view import View, stated_value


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
            views.append(views[-1].after_turn(turn))
        return views

    @property
    def opening(self) -> dict[str, str]:
        """What the customer said first, by attribute."""
        return self.catalog.named(self.opening_ids)

    @property
    def steps(self) -> tuple[NamedTurn, ...]:
        """The turns by name."""
        return tuple(map(self._step, self.turns))

    @property
    def wanted(self) -> dict[str, str] | None:
        """The goal's values by attribute, if it is known."""
        catalog = self.catalog
        return None if self.goal is None else catalog.named(catalog.combinations[self.goal].tolist())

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
        return self.catalog.actions.item(self.turns[-1].action) if self.turns else None

    @property
    def questions(self) -> int:
        """How many questions the agent asked."""
        return sum(self._asks(turn) for turn in self.turns)

    @property
    def told(self) -> bool:
        """Whether the agent told its plan."""
        return any(turn.action == self.catalog.actions.tell for turn in self.turns)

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
        pairs = [("", wording.opening_words(self.catalog, self.opening_ids))]
        pairs += [self._exchange(view, turn) for view, turn in zip(self.views(), self.turns, strict=False)]
        if self.left and not self.lost_patience:
            pairs[-1] = pairs[-1][0], f"{pairs[-1][1]} {wording.GOODBYE_OUT_OF_TURNS}"
        return pairs

    def transcript(self) -> str:
        """The dialogue in plain English, a line an utterance. It shows nothing that is hidden."""
        return "\n".join(
            f"{speaker}: {wording.printable(words)}"
            for pair in self.exchanges()
            for speaker, words in zip(("Agent", "Customer"), pair, strict=True)
            if words
        )

    def _asks(self, turn: Turn) -> bool:
        return self.catalog.actions.kind(turn.action) == "ask"

    def _step(self, turn: Turn) -> NamedTurn:
        catalog = self.catalog
        answer = None if turn.answer is None else catalog.value_names[turn.answer]
        added = None if turn.volunteered is None else catalog.named([turn.volunteered])
        return NamedTurn(*wording.name_action(catalog, turn.action), answer, added)

    def _exchange(self, view: View, turn: Turn) -> tuple[str, str]:
        catalog, action = self.catalog, turn.action
        if action is None:
            return (turn.text or "").strip()[:200] or "...", wording.NOT_UNDERSTOOD
        if action == catalog.actions.tell:
            return wording.PLAN, wording.PLAN_HEARD
        if (item := catalog.actions.item(action)) is not None:
            return wording.offer_words(catalog, item, courteous=self.courteous), ""
        asked = wording.question_words(catalog, action, courteous=self.courteous)
        if turn.unsure:
            return asked, wording.unsure_reply(catalog, turn.volunteered)
        if turn.answer is None:
            return asked, wording.GOODBYE_IMPATIENT
        repeated = stated_value(view, action) is not None
        return asked, wording.reply_words(catalog, turn.answer, turn.volunteered, repeated=repeated)
