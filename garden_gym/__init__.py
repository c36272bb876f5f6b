"""When should an agent ask, tell, or just act? Environments whose optimum is known exactly."""

from pathlib import Path as _Path

from . import _registration
from ._appraisal import Appraisal
from ._calling import AgentError
from ._catalog import Catalog, Item
from ._dialogue import Dialogue, Turn
from ._env import GardenShopEnv
from ._errors import InputError
from ._log import Log, read_log, write_log
from ._population import Customer, Population
from ._reading import load_catalog, load_population, save_population
from ._returning import GardenShopReturningEnv
from ._rules import Outcome
from ._solver import Solver
from ._text import GardenShopTextEnv
from ._vector import GardenShopVectorEnv
from ._version import __version__
from ._view import Policy, View

__all__ = [
    "AgentError",
    "Appraisal",
    "Catalog",
    "Customer",
    "Dialogue",
    "GardenShopEnv",
    "GardenShopReturningEnv",
    "GardenShopTextEnv",
    "GardenShopVectorEnv",
    "InputError",
    "Item",
    "Log",
    "Outcome",
    "Policy",
    "Population",
    "Solver",
    "Turn",
    "View",
    "__version__",
    "load_catalog",
    "load_population",
    "read_log",
    "save_population",
    "write_log",
]

# A wheel has agents/ and experiments/ inside this package; a source checkout has them beside it.
if not (_Path(__file__).parent / "agents").is_dir():
    __path__.append(str(_Path(__file__).parent.parent))

_registration.register()
