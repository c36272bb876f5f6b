"""A folder for each study, and here what they share."""

from .ceilings import Ceiling
from .fixed_agents import unused_name
from .ranking import ranks

__all__ = ["Ceiling", "ranks", "unused_name"]
