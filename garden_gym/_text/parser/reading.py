"""From an agent's message to the one action that it names."""

from __future__ import annotations

import re
from itertools import pairwise

from ..._core import Catalog
from .calls import split_calls
from .english import UNCLEAR
from .lines import join_lists, line_actions
from .names import Names, names_of
from .sentences import bare_name, sentence_actions

MAX_MESSAGE = 100_000
"""Characters, reasoning included."""

_REASONING = re.compile(
    r"[<\[](/?)(?:think|thinking|thought|reasoning|reflection|analysis|scratchpad)[>\]]", re.IGNORECASE
)
_WRAPPING = re.compile(
    r"</?(?:answer|action|response|tool_call|s)>|<\|\w+\|>|```(?:json|text|plaintext|bash)?", re.IGNORECASE
)
_BOXED = re.compile(r"(?:\$\$?|\\[(\[])?\\boxed\{(?:\\text\w{0,2}\{)?([^{}]*)\}\}?(?:\$\$?|\\[)\]])?")


def parse_action(text: str, catalog: Catalog, rules: str = "v0") -> int | None:
    """The action that a command, a JSON tool call or a sentence names. None if there is any doubt."""
    if not isinstance(text, str) or len(text) > MAX_MESSAGE:
        return None
    names = names_of(catalog, rules)
    # A plain command comes first, so that every name can be reached, whatever it looks like.
    if (action := names.commanded(text)) is not None:
        return action
    spoken = _without_reasoning(text)
    if spoken is None:
        return None
    spoken = _WRAPPING.sub("\n", _BOXED.sub(r"\1", spoken))
    if (action := names.commanded(spoken)) is not None:
        return action
    actions, around = split_calls(spoken, names)
    if not actions:
        actions = _text_actions(spoken, names)
    elif len(actions) == 1 and UNCLEAR not in actions and "".join(around).strip():
        actions |= _text_actions(_with_command(around, names.command(min(actions))), names)
    if not actions:
        return bare_name(spoken, names)
    return actions.pop() if len(actions) == 1 and UNCLEAR not in actions else None


def _text_actions(text: str, names: Names) -> set[int]:
    return line_actions(text, names) or sentence_actions(join_lists(text), names)


def _with_command(around: list[str], command: str) -> str:
    """In a call's place, its command shows whether the words around it negate or rival it."""
    text = [around[0]]
    for before, after in pairwise(around):
        shared = before.rpartition("\n")[2].strip() or after.partition("\n")[0].strip()
        text += [f"; {command} ;" if shared else command, after]
    return "".join(text)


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
