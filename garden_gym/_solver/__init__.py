"""Exact answers: the optimum, the value of each action, and the value of a policy."""

from .appraisal import Appraisal
from .plan import budget_of_each, solve_plan
from .profiles import Menu, Profile, Types, bands, profiling_tree, sampled_profile, walked_profile
from .solver import DEFAULT_BUDGET, DEFAULT_LOOKAHEAD, Solver, shared_solver
from .tree import BudgetExceeded, Tree, Walk

__all__ = [
    "DEFAULT_BUDGET", "DEFAULT_LOOKAHEAD", "Appraisal", "BudgetExceeded", "Menu", "Profile", "Solver", "Tree",
    "Types", "Walk", "bands", "budget_of_each", "profiling_tree", "sampled_profile", "shared_solver",
    "solve_plan", "walked_profile",
]  # fmt: skip
