"""Metrics induced from free-text feedback."""

from .plots import plot_feedback_sweep
from .results import FeedbackStudy
from .study import feedback_study

__all__ = ["FeedbackStudy", "feedback_study", "plot_feedback_sweep"]
