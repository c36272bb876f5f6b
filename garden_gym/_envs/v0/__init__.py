"""The fast steps of the v0 rules. Their use of random numbers is promised, and cannot change."""

from .desk import DeskV0
from .dialogues import ComputedDialogues
from .tables import TabulatedDialogues, fits_in_tables

__all__ = ["ComputedDialogues", "DeskV0", "TabulatedDialogues", "fits_in_tables"]
