"""Populations from a preset's name or a file."""

from __future__ import annotations

import os

from .._population import PRESETS, Population

PopulationSource = str | os.PathLike[str] | Population


def load_population(source: PopulationSource = "realistic") -> Population:
    """Load a population."""
    return source if isinstance(source, Population) else PRESETS[str(source)]
