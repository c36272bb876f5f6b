"""The fast step of the v1 rules, which the single and the vector environment share."""

from .desk import DeskV1
from .lanes import GeneratedLanes, LanesV1
from .tables import TYPE, type_records

__all__ = ["TYPE", "DeskV1", "GeneratedLanes", "LanesV1", "type_records"]
