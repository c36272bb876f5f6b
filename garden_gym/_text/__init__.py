"""The shop for agents that read and write text."""

from ._env import GardenShopTextEnv
from ._parser import parse_action

__all__ = ["GardenShopTextEnv", "parse_action"]
