"""The search under the v1 rules."""

from .appraisal import AppraisalV1, after_refusal
from .estimate import Estimate, Limits
from .graph import Graph
from .planner import PlannerV1
from .search import ROUGH_CELLS
from .tree import PooledTree, TreeV1
from .values import Values

__all__ = [
    "ROUGH_CELLS",
    "AppraisalV1",
    "Estimate",
    "Graph",
    "Limits",
    "PlannerV1",
    "PooledTree",
    "TreeV1",
    "Values",
    "after_refusal",
]
