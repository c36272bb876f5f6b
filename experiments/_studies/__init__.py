"""A folder for each study, and here what they share."""

from .ceilings import Ceiling, type_known
from .parallel import run_all
from .ranking import ranks

__all__ = ["Ceiling", "ranks", "run_all", "type_known"]
