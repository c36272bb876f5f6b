"""Personalizers: they choose a policy before each visit of one customer, and learn from it after."""

from .bandits import UCB, Thompson
from .base import Personalizer
from .baselines import Fixed, Oracle
from .bayesian import Bayes, Planner
from .loading import load_personalizer
from .trained import SB3Personalizer

__all__ = [
    "UCB", "Bayes", "Fixed", "Oracle", "Personalizer", "Planner", "SB3Personalizer", "Thompson",
    "load_personalizer",
]  # fmt: skip
