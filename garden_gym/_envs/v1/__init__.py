"""The fast step of the v1 rules, which the single and the vector environment share."""

from .desk import DeskV1
from .lanes import LanesV1

__all__ = ["DeskV1", "LanesV1"]
