"""Reading the files that users bring."""

from .catalogs import CatalogSource, load_catalog
from .populations import PopulationSource, load_population

__all__ = ["CatalogSource", "PopulationSource", "load_catalog", "load_population"]
