"""Estimating a population from logged dialogues."""

from ._fit import fit_population

__all__ = ["fit_population"]
