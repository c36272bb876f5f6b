"""A label on an observation space that says which shop it describes, and how.

RL libraries store the space with the model, so the label travels with a model that anyone trains.
"""

from __future__ import annotations

from typing import Any

from gymnasium import spaces

from .._support import check_version
from .catalog import Catalog

LABEL_VERSION = 1
_ATTRIBUTE = "garden_gym_label"


def labelled(space: spaces.Box, catalog: Catalog, max_turns: int, **details: float) -> spaces.Box:
    """The same space, with a label of plain data."""
    label = {"catalog": catalog.name, "fingerprint": catalog.fingerprint, "max_turns": max_turns}
    setattr(space, _ATTRIBUTE, {"format_version": LABEL_VERSION, **label, **details})
    return space


def label_of(space: spaces.Space[Any]) -> dict[str, Any]:
    """The space's label, which is empty if it has none."""
    label: dict[str, Any] = getattr(space, _ATTRIBUTE, {})
    check_version(label.get("format_version"), LABEL_VERSION, "the model", required=False)
    return label
