"""The search under the v0 rules."""

from .frontier import Expander
from .planner import PlannerV0
from .search import Search, Track
from .stakes import Stakes
from .tree import TreeV0

__all__ = ["Expander", "PlannerV0", "Search", "Stakes", "Track", "TreeV0"]
