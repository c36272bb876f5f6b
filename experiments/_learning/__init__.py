"""Learning from interaction: personalization, and reward models from preferences."""

from .personalization import personalize
from .plots import plot_learning_curve, plot_reward_weights
from .preferences import preference_study
from .reward_model import RewardModel, fit_reward_model

__all__ = [
    "RewardModel",
    "fit_reward_model",
    "personalize",
    "plot_learning_curve",
    "plot_reward_weights",
    "preference_study",
]
