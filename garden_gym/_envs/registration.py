"""The environment ids. Changed dynamics get a new id; an old id stays."""

import gymnasium as gym

_ENTRY_POINTS = {
    "GardenShop-v0": ("garden_gym:GardenShopEnv", "garden_gym:GardenShopVectorEnv"),
    "GardenShopReturning-v0": ("garden_gym:GardenShopReturningEnv", None),
    "GardenShopText-v0": ("garden_gym:GardenShopTextEnv", None),
}


def register() -> None:
    """Make the ids known to Gymnasium."""
    for name, (single, vector) in _ENTRY_POINTS.items():
        if name not in gym.registry:
            # The environments enforce the order of calls themselves, and the tests run the checker,
            # so gym.make need not spend a wrapper on either.
            gym.register(
                name, single, vector_entry_point=vector, order_enforce=False, disable_env_checker=True
            )
