"""Catalogs and populations."""

from .catalogs import CatalogReading, CatalogSource, load_catalog, read_catalog
from .generator import MOST_ATTRIBUTES, MOST_ITEMS, MOST_PATIENCE, MOST_VALUES, SPLITS, generate_shop
from .lookup import find_value, is_indifferent, is_no_answer, moved_range, number_in
from .populations import PopulationSource, load_population, save_flat_population, save_population

__all__ = [
    "MOST_ATTRIBUTES", "MOST_ITEMS", "MOST_PATIENCE", "MOST_VALUES", "SPLITS", "CatalogReading",
    "CatalogSource", "PopulationSource", "find_value", "generate_shop", "is_indifferent", "is_no_answer",
    "load_catalog", "load_population", "moved_range", "number_in", "read_catalog", "save_flat_population",
    "save_population",
]  # fmt: skip
