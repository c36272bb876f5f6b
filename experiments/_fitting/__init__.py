"""Estimating a population from logged dialogues."""

from ._fit import fit_population
from ._results import Fit

__all__ = ["Fit", "fit_population"]
