"""Personalizers: they choose a policy before each visit of one customer, and learn from it after."""

from .bandits import UCB, Thompson
from .base import Personalizer
from .baselines import Fixed, Oracle
from .bayesian import Bayes, Planner
from .loading import load_personalizer

__all__ = ["UCB", "Bayes", "Fixed", "Oracle", "Personalizer", "Planner", "Thompson", "load_personalizer"]
