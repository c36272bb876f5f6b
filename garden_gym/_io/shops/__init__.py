"""Catalogs and populations."""

from .catalogs import CatalogReading, CatalogSource, load_catalog, read_catalog
from .lookup import find_value, is_no_answer
from .populations import PopulationSource, load_population, save_population

__all__ = [
    "CatalogReading", "CatalogSource", "PopulationSource", "find_value", "is_no_answer", "load_catalog",
    "load_population", "read_catalog", "save_population",
]  # fmt: skip
