"""Reading the files that users bring."""

from .catalogs import CatalogReading, CatalogSource, load_catalog, read_catalog
from .formats import read_table
from .populations import PopulationSource, load_population, save_population
from .table import Table
from .text import read_text

__all__ = [
    "CatalogReading",
    "CatalogSource",
    "PopulationSource",
    "Table",
    "load_catalog",
    "load_population",
    "read_catalog",
    "read_table",
    "read_text",
    "save_population",
]
