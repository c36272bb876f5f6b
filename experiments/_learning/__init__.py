"""Learning from interaction: personalization, and reward models from preferences."""

from .personalization import Personalization, personalize
from .plots import plot_learning_curve, plot_reward_weights
from .preferences import PreferenceStudy, preference_study
from .reward_model import RewardModel, fit_reward_model

__all__ = [
    "Personalization",
    "PreferenceStudy",
    "RewardModel",
    "fit_reward_model",
    "personalize",
    "plot_learning_curve",
    "plot_reward_weights",
    "preference_study",
]
