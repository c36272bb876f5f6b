"""A folder for each study, and here what they share."""

from .ceilings import Ceiling
from .ranking import ranks

__all__ = ["Ceiling", "ranks"]
