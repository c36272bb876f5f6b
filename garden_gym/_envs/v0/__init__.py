"""The fast steps of the v0 rules. Their use of random numbers is promised, and cannot change."""

from .desk import DeskV0
from .dialogues import ComputedDialogues
from .draws import STRIDE, Words, scrambled
from .tables import TabulatedDialogues, fits_in_tables

__all__ = [
    "STRIDE", "ComputedDialogues", "DeskV0", "TabulatedDialogues", "Words", "fits_in_tables", "scrambled",
]  # fmt: skip
