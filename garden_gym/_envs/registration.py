"""The environment ids. Changed dynamics get a new id; an old id stays."""

import warnings

import gymnasium as gym

from .._core import RULES

_ENTRY_POINTS = {
    "GardenShop": ("garden_gym:GardenShopEnv", "garden_gym:GardenShopVectorEnv"),
    "GardenShopReturning": ("garden_gym:GardenShopReturningEnv", None),
    "GardenShopText": ("garden_gym:GardenShopTextEnv", None),
}


def register() -> None:
    """Make the ids known to Gymnasium."""
    for name, (single, vector) in _ENTRY_POINTS.items():
        for rules in RULES:
            if f"{name}-{rules}" not in gym.registry:
                # The environments enforce the order of calls themselves, and the tests run the checker,
                # so gym.make need not spend a wrapper on either.
                gym.register(
                    f"{name}-{rules}",
                    single,
                    vector_entry_point=vector,
                    order_enforce=False,
                    disable_env_checker=True,
                    kwargs={"rules": rules},
                )
    # Gymnasium calls every id but the newest out of date, and v0 is not.
    warnings.filterwarnings("ignore", r".*GardenShop\w*-v0 is out of date", DeprecationWarning)
