"""One turn of a dialogue."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .actions import Kind

_ADDED = ("corrected", "warned", "refused", "left", "shelf")


class _Five(NamedTuple):
    action: int | None
    answer: int | None = None
    volunteered: int | None = None
    text: str | None = None
    unsure: bool = False


class Turn(_Five):
    """An action and the value ids of the reply.

    `action` is None for an unreadable turn. A question with no `answer` drove the customer away, unless
    they were `unsure`: they stayed and gave no usable one, as only real customers do. `text` is what an
    agent that writes text wrote. `Dialogue.steps` gives the same by name.

    It unpacks as those five. The v1 rules add keywords: the values `corrected` at a tell, whether the
    customer `warned`, `refused` the offer or `left` at the demand, and the items on the `shelf`.
    Beyond the rules, `corrected` on any other turn holds further statements, which replace earlier words,
    and a turn with no action holds what the customer did unprompted.
    """

    corrected: tuple[int, ...] = ()
    warned: bool = False
    refused: bool = False
    left: bool = False
    shelf: tuple[int, ...] = ()

    def __new__(
        cls,
        action: int | None,
        answer: int | None = None,
        volunteered: int | None = None,
        text: str | None = None,
        unsure: bool = False,
        *,
        corrected: Sequence[int] = (),
        warned: bool = False,
        refused: bool = False,
        left: bool = False,
        shelf: Sequence[int] = (),
    ) -> Turn:
        turn = tuple.__new__(cls, (action, answer, volunteered, text, unsure))
        if corrected or warned or refused or left or shelf:
            added = tuple(sorted(corrected)), bool(warned), bool(refused), bool(left), tuple(shelf)
            vars(turn).update({name: value for name, value in zip(_ADDED, added, strict=True) if value})
        return turn

    def _replace(self, **changes: Any) -> Turn:
        return Turn(**self._asdict() | vars(self) | changes)

    __replace__ = _replace

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a Turn cannot be changed: use _replace({name}=...)")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and tuple.__eq__(self, other) and vars(self) == _added(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __repr__(self) -> str:
        return f"Turn({', '.join(f'{k}={v!r}' for k, v in (self._asdict() | vars(self)).items())})"


def _added(turn: object) -> dict[str, object]:
    return vars(turn) if isinstance(turn, Turn) else {}


class NamedTurn(NamedTuple):
    """A turn by name. `target` is the attribute that was asked or the item that was recommended."""

    action: Kind
    target: str | None = None
    answer: str | None = None
    volunteered: Mapping[str, str] | None = None
