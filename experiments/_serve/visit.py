"""One round of one participant, and the form in which it is stored."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from garden_gym import Customer, Dialogue, Outcome, Turn
from garden_gym._core import ValueIds

from .._evaluate import TurnRegret
from .._shop import Shop

Stage = Literal["wish", "opening", "thinking", "reply", "rating", "move", "review", "done"]
"""What is awaited. A customer goes through the first five, and an assistant through the next two."""

_PLAIN = "goal", "rating", "comment", "courteous", "confidence", "details"


@dataclass(frozen=True, kw_only=True)
class Visit:
    """`wish` holds a value id or "any" for each attribute, and `move` what the customer must now reply to.

    The fields from `id` on are the database's. `step` counts the changes, so that none is made twice.
    """

    stage: Stage
    dialogue: Dialogue
    seed: int
    wish: ValueIds = ()
    move: Turn | None = None
    review: tuple[TurnRegret, ...] = ()
    id: int = 0
    participant: int = 0
    round: int = 0
    agent: str = ""
    step: int = 0
    started: str = ""
    updated: str = ""

    @property
    def regret(self) -> float:
        """What an assistant's turns lost in all."""
        return sum(turn.regret for turn in self.review)

    @property
    def words(self) -> str:
        """The move in English."""
        turns = (*self.dialogue.turns, self.move) if self.move else ()
        return replace(self.dialogue, turns=turns).exchanges()[-1][0]

    def at(self, stage: Stage, **changes: Any) -> Visit:
        """The visit at another stage, with these changes to its dialogue. `details` are added."""
        details = {**self.dialogue.details, **changes.pop("details", {})}
        return replace(self, stage=stage, dialogue=replace(self.dialogue, details=details, **changes))

    def to_json(self) -> str:
        """All but the database's fields. Ids stay valid, since the database holds the catalog."""
        dialogue = self.dialogue
        own = {"stage": self.stage, "seed": self.seed, "wish": self.wish, "review": self.review}
        turns = {"move": self.move and _fields(self.move), "turns": list(map(_fields, dialogue.turns))}
        said = *_PLAIN, "opening_ids", "indifferent_ids", "customer", "outcome"
        return json.dumps(own | turns | {name: getattr(dialogue, name) for name in said}, default=asdict)

    @classmethod
    def from_json(cls, shop: Shop, state: str, **columns: Any) -> Visit:
        """The inverse of `to_json`."""
        data = json.loads(state)
        dialogue = replace(
            new_dialogue(shop, tuple(data["opening_ids"]), tuple(Turn(**turn) for turn in data["turns"])),
            indifferent_ids=tuple(data["indifferent_ids"]),
            customer=data["customer"] and Customer(**data["customer"]),
            outcome=data["outcome"] and Outcome(**data["outcome"]),
            **{name: data[name] for name in _PLAIN},
        )
        return cls(
            stage=data["stage"],
            dialogue=dialogue,
            seed=data["seed"],
            wish=tuple(data["wish"]),
            move=data["move"] and Turn(**data["move"]),
            review=tuple(TurnRegret(**turn) for turn in data["review"]),
            **columns,
        )


def new_dialogue(shop: Shop, opening: ValueIds = (), turns: tuple[Turn, ...] = ()) -> Dialogue:
    """A dialogue of which only the words are known."""
    return Dialogue(
        catalog=shop.catalog, max_turns=shop.max_turns, rules="v1", opening_ids=opening, turns=turns
    )


def _fields(turn: Turn) -> dict[str, Any]:
    return turn._asdict() | vars(turn)
