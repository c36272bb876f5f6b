"""Reinforcement learning with Stable-Baselines3, and the environment's speed."""

from .runs import FILES, LOGS, GeneratedRun, ReturningRun, Run, TrainingRun, stored_rules, stored_shops
from .settings import DEFAULT_ALGO, IMITATION, RECIPES, recipe, recipes
from .speed import DEFAULT_ROUNDS, DEFAULT_SIZES, TALK_SHARE, Speed, measure_speed
from .training import make_sb3_env, train

__all__ = [
    "DEFAULT_ALGO", "DEFAULT_ROUNDS", "DEFAULT_SIZES", "FILES", "IMITATION", "LOGS", "RECIPES",
    "TALK_SHARE", "GeneratedRun", "ReturningRun", "Run", "Speed", "TrainingRun", "make_sb3_env",
    "measure_speed", "recipe", "recipes", "stored_rules", "stored_shops", "train",
]  # fmt: skip
