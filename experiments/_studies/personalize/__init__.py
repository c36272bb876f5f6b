"""Learning about one customer over many visits."""

from .personalization import Personalization, personalize
from .plots import plot_learning_curve

__all__ = ["Personalization", "personalize", "plot_learning_curve"]
