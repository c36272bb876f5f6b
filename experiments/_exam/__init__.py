"""The exam for agents that read and write text."""

from .candidates import Examinee
from .report import ExamResult, explained_record
from .running import DEFAULT_EPISODES, exam

__all__ = ["DEFAULT_EPISODES", "ExamResult", "Examinee", "exam", "explained_record"]
