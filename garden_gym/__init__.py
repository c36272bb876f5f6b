from ._catalog import Catalog, Item
from ._errors import InputError
from ._population import Customer, Population
from ._reading import load_catalog, load_population

__all__ = ["Catalog", "Customer", "InputError", "Item", "Population", "load_catalog", "load_population"]
