"""Reinforcement learning with Stable-Baselines3, and the environment's speed."""

from .runs import FILES, TrainingRun
from .settings import DEFAULT_ALGO, RECIPES, recipe
from .speed import DEFAULT_ROUNDS, DEFAULT_SIZES, TALK_SHARE, Speed, measure_speed
from .training import make_sb3_env, train

__all__ = [
    "DEFAULT_ALGO", "DEFAULT_ROUNDS", "DEFAULT_SIZES", "FILES", "RECIPES", "TALK_SHARE",
    "Speed", "TrainingRun", "make_sb3_env", "measure_speed", "recipe", "train",
]  # fmt: skip
