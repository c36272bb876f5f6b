"""Metrics induced from free-text feedback."""

from .plots import plot_feedback_sweep
from .results import FeedbackStudy, Metric
from .sources import Feedback, read_feedback
from .study import feedback_study
from .themes import DEFAULT_TOP, Theme, Themes, induce_metrics
from .tokens import words

__all__ = [
    "DEFAULT_TOP", "Feedback", "FeedbackStudy", "Metric", "Theme", "Themes", "feedback_study",
    "induce_metrics", "plot_feedback_sweep", "read_feedback", "words",
]  # fmt: skip
