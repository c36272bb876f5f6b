"""The exam for agents that read and write text, and optimal dialogues to train them on."""

from ._exam import exam
from ._export import optimal_chats
from ._report import ExamResult

__all__ = ["ExamResult", "exam", "optimal_chats"]
