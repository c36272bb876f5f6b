"""Reinforcement learning with Stable-Baselines3, and the environment's speed."""

from .training import make_sb3_env, train

__all__ = ["make_sb3_env", "train"]
