"""The exam for agents that read and write text, and optimal dialogues to train them on."""

from ._exam import exam
from ._export import optimal_chats

__all__ = ["exam", "optimal_chats"]
