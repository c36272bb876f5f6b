"""Metrics induced from free-text feedback."""

from .plots import plot_feedback_sweep
from .results import FeedbackStudy
from .study import feedback_study
from .themes import Themes, induce_metrics

__all__ = ["FeedbackStudy", "Themes", "feedback_study", "induce_metrics", "plot_feedback_sweep"]
