"""Reinforcement learning with Stable-Baselines3, and the environment's speed."""

from .runs import TrainingRun
from .training import make_sb3_env, train

__all__ = ["TrainingRun", "make_sb3_env", "train"]
