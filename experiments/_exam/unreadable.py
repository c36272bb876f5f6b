"""Why an agent's turns were unreadable, when so many were that the score says little else."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from garden_gym import Dialogue
from garden_gym._text import count_calls

_MANY = 0.2

_EMPTY = "were empty. A chat function must return its text, not print it or return None."
_PARALLEL = "held several tool calls, and a turn takes one. Try the model without --tools."
_OTHER = "named no single action. The worst dialogues show their words."


def unreadable_notes(dialogues: Sequence[Dialogue], cut_off: int) -> list[str]:
    """The commonest cause, if many turns were unreadable. Cut-off replies have their own count."""
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    causes = Counter(_cause(turn.text or "") for turn in turns if turn.action is None)
    if causes.total() - cut_off <= _MANY * len(turns):
        return []
    ((cause, count),) = causes.most_common(1)
    return [f"Many turns were unreadable: {count:,} of {len(turns):,} replies {cause}"]


def _cause(text: str) -> str:
    if not text.strip():
        return _EMPTY
    return _PARALLEL if count_calls(text) > 1 else _OTHER
