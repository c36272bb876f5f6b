"""Agents across populations, and across the values of one trait."""

from .comparison import MEASURES, Comparison, Customers, compare_populations, presets_under
from .plots import plot_claims, plot_comparison, plot_sweep, plot_transfer
from .sensitivity import DEFAULT_VALUES, Flip, Sweep, rules_for, shown, sweep, vary

__all__ = [
    "DEFAULT_VALUES", "MEASURES", "Comparison", "Customers", "Flip", "Sweep", "compare_populations",
    "plot_claims", "plot_comparison", "plot_sweep", "plot_transfer", "presets_under", "rules_for", "shown",
    "sweep", "vary",
]  # fmt: skip
