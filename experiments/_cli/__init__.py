"""All that parses flags or prints."""

from .entry import main

__all__ = ["main"]
