"""One turn of a dialogue."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from .actions import Kind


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

    action: Kind
    target: str | None = None
    answer: str | None = None
    volunteered: Mapping[str, str] | None = None
