"""The Gymnasium environments."""

from .registration import register
from .reset_options import read_options
from .returning import (
    DEFAULT_VISITS,
    MAX_VISITS,
    SUMMARY_SIZE,
    GardenShopReturningEnv,
    RatingErrors,
    Regular,
    as_rated,
    check_feedback,
    visit_summary,
)
from .shop import GardenShopEnv, Info

__all__ = [
    "DEFAULT_VISITS", "MAX_VISITS", "SUMMARY_SIZE", "GardenShopEnv", "GardenShopReturningEnv", "Info",
    "RatingErrors", "Regular", "as_rated", "check_feedback", "read_options", "register", "visit_summary",
]  # fmt: skip
