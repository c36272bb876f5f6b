"""Reading the files that users bring."""

from .catalogs import CatalogSource, load_catalog
from .formats import read_table
from .populations import PopulationSource, load_population
from .table import Table
from .text import read_text

__all__ = [
    "CatalogSource",
    "PopulationSource",
    "Table",
    "load_catalog",
    "load_population",
    "read_table",
    "read_text",
]
