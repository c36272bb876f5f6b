"""Putting a question to a language model in a role other than the assistant's."""

from __future__ import annotations

from garden_gym import InputError
from garden_gym._support import describe_exception
from garden_gym._text import Chat, Messages, Reply
from garden_gym._text.parser import spoken_part
from garden_gym.agents import ChatEndpoint, TransportError

MOST_LOST_IN_A_ROW = 10
"""Calls cost, so a run gives up on a model after so many that gave nothing."""


def chat_name(chat: Chat, given: str | None) -> str:
    """What to call a model. Anything that cannot be one is refused."""
    if not callable(chat) or isinstance(chat, type):
        raise InputError(f"a model must be a function from chat messages to text, not {chat!r:.80}")
    names = given, getattr(chat, "model", None), getattr(chat, "__name__", None)
    return next((name for name in names if isinstance(name, str)), type(chat).__name__)


def ask_model(chat: Chat, messages: Messages) -> tuple[str, str]:
    """The reply as it came, and the part to read: no thoughts or markup, and nothing if it was cut off."""
    try:
        reply = chat.complete(messages) if isinstance(chat, ChatEndpoint) else Reply(chat(messages) or "")
    except (TransportError, InputError):
        raise
    except (ConnectionError, TimeoutError) as error:
        raise TransportError(describe_exception(error)) from error
    except (Exception, SystemExit) as error:
        raise InputError(f"the model raised {describe_exception(error)}") from error
    if not isinstance(reply.text, str):
        raise InputError(f"the model returned {reply.text!r:.80} instead of text")
    if reply.cut_off:
        return f"[cut off] {reply.text}", ""
    return reply.text, (spoken_part(reply.text) or "").strip()
