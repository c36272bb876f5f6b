"""The shop for agents that read and write text."""

from .chat import Chat, Messages, Reply
from .env import GardenShopTextEnv, next_counter
from .tools import Json, call_text, count_calls, tools_for, with_tool_calls

__all__ = [
    "Chat", "GardenShopTextEnv", "Json", "Messages", "Reply", "call_text", "count_calls", "next_counter",
    "tools_for", "with_tool_calls",
]  # fmt: skip
