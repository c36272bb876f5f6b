"""What a chat agent reads and returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

Messages = list[dict[str, str]]
Chat = Callable[[Messages], str]


class Reply(NamedTuple):
    """One message and what it cost. Token counts are None where nobody reported them."""

    text: str
    cut_off: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    retries: int = 0
