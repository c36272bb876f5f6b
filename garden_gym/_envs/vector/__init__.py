"""The shop in batches, behind `gym.make_vec`."""

from .env import GardenShopVectorEnv

__all__ = ["GardenShopVectorEnv"]
