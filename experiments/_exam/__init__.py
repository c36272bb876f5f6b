"""The exam for agents that read and write text, and optimal dialogues to train them on."""

from .candidates import Examinee
from .export import optimal_chats
from .report import ExamResult
from .running import DEFAULT_EPISODES, exam

__all__ = ["DEFAULT_EPISODES", "ExamResult", "Examinee", "exam", "optimal_chats"]
