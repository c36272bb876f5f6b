"""The exam for agents that read and write text, and optimal dialogues to train them on."""

from .candidates import Examinee
from .export import optimal_chats
from .report import ExamResult, explained_record
from .running import DEFAULT_EPISODES, exam

__all__ = ["DEFAULT_EPISODES", "ExamResult", "Examinee", "exam", "explained_record", "optimal_chats"]
