"""From an agent's message to the one action that it names."""

from __future__ import annotations

import re

from .._catalog import Catalog
from ._calls import call_actions
from ._names import names_of
from ._sentences import UNCLEAR, bare_name, sentence_actions

MAX_MESSAGE = 100_000
"""Characters, reasoning included."""

_REASONING = re.compile(
    r"[<\[](/?)(?:think|thinking|thought|reasoning|reflection|analysis|scratchpad)[>\]]", re.IGNORECASE
)
_WRAPPING = re.compile(r"</?(?:answer|action|response|tool_call)>|```(?:json|text|plaintext|bash)?", re.I)


def parse_action(text: str, catalog: Catalog) -> int | None:
    """The action that a command, a JSON tool call or a sentence names. None if there is any doubt."""
    if not isinstance(text, str) or len(text) > MAX_MESSAGE:
        return None
    names = names_of(catalog)
    # A plain command comes first, so that every name can be reached, whatever it looks like.
    if (action := names.commanded(text)) is not None:
        return action
    spoken = _without_reasoning(text)
    if spoken is None:
        return None
    spoken = _WRAPPING.sub("\n", spoken)
    if (action := names.commanded(spoken)) is not None:
        return action
    actions = call_actions(spoken, names) or sentence_actions(spoken, names)
    if not actions:
        return bare_name(spoken, names)
    return actions.pop() if len(actions) == 1 and UNCLEAR not in actions else None


def _without_reasoning(text: str) -> str | None:
    """The text outside reasoning blocks, or None if one is never closed."""
    kept, depth, position = list[str](), 0, 0
    for tag in _REASONING.finditer(text):
        if not tag[1]:
            if depth == 0:
                kept.append(text[position : tag.start()])
            depth += 1
        elif depth:
            depth -= 1
        else:  # Some chat templates open the block themselves.
            kept.clear()
        position = tag.end()
    return None if depth else "\n".join([*kept, text[position:]])
