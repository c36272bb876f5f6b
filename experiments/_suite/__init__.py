"""The skill tasks and the test shops, and an agent's scorecard on them."""

from .levels import TEST_SHOPS, export, generated_level, skill_levels
from .page import LEGEND, REFERENCES, overall_rows, score_cell, scorecard_page
from .running import POLICY_EPISODES, suite
from .scorecard import Scorecard, Summary

__all__ = [
    "LEGEND", "POLICY_EPISODES", "REFERENCES", "TEST_SHOPS", "Scorecard", "Summary", "export",
    "generated_level", "overall_rows", "score_cell", "scorecard_page", "skill_levels", "suite",
]  # fmt: skip
