"""A language model that runs in this process."""

from .model import LocalModel

__all__ = ["LocalModel"]
