"""A model trained on GardenShopReturning-v0, as a personalizer."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from gymnasium import spaces

from garden_gym import Catalog, Dialogue, InputError, View
from garden_gym._files import StrPath
from garden_gym._returning import SUMMARY_SIZE, visit_summary

from .._sb3_network import Network


class Trained:
    """Shows the network what the environment would. Its memory lasts through the customer's visits."""

    def __init__(self, network: Network, space: spaces.Box, visits: int) -> None:
        self._network, self._space, self._visits, self._done = network, space, visits, 0
        self._summary = np.zeros(SUMMARY_SIZE, dtype=np.float32)
        self._memory: object = None

    def choose(self) -> Trained:
        """It is its own policy."""
        return self

    def act(self, view: View) -> int:
        """The model's greedy action."""
        observation = np.concatenate([view.to_observation(), self._summary])
        actions, self._memory = self._network.predict(observation[None], [view], self._memory)
        return actions[0]

    def learn(self, dialogue: Dialogue) -> None:
        """Keep the visit's outcome for the next observations."""
        self._done += 1
        self._summary = visit_summary(dialogue, self._done / self._visits, self._space)


def load_trained(path: StrPath, catalog: Catalog, max_turns: int, visits: int) -> Callable[[], Trained]:
    """Load the model once, and return what makes a personalizer of it for each customer."""
    network = Network(path, catalog)
    space = network.observation_space
    if "visits" not in network.label or not isinstance(space, spaces.Box):
        raise InputError(
            f"{network.name} was not trained on the observations of GardenShopReturning-v0: "
            f"to play a model of GardenShop-v0 at every visit, write always:agent=sb3:{path}"
        )
    if (trained := network.label["max_turns"]) != max_turns:
        raise InputError(
            f"{network.name} was trained with {trained} turns, not {max_turns}: give --max-turns {trained}"
        )
    return partial(Trained, network, space, visits)
