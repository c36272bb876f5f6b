"""Reward models from pairwise preferences."""

from .plots import plot_reward_weights
from .reward_model import FEATURES, RewardModel, fit_reward_model
from .study import DEFAULT_TEMPERATURE, LABELLERS, PreferenceStudy, preference_study

__all__ = [
    "DEFAULT_TEMPERATURE", "FEATURES", "LABELLERS", "PreferenceStudy", "RewardModel", "fit_reward_model",
    "plot_reward_weights", "preference_study",
]  # fmt: skip
