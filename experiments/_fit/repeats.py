"""Logs in which the same simulated customers meet several agents, and so are no independent sample."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from garden_gym import Dialogue

from .results import TraitEstimate

_FLUKE = 1e-6


def dialogues_per_customer(dialogues: Sequence[Dialogue]) -> float:
    """Above 1 if dialogues with one episode number always open alike, and too often for chance."""
    episodes = {dialogue.episode for dialogue in dialogues}
    if len({(dialogue.episode, dialogue.opening_ids) for dialogue in dialogues}) > len(episodes):
        return 1.0
    commonest = max(Counter(dialogue.opening_ids for dialogue in dialogues).values()) / len(dialogues)
    by_chance = commonest ** (len(dialogues) - len(episodes))
    return len(dialogues) / len(episodes) if by_chance < _FLUKE else 1.0


def widened(traits: Mapping[str, TraitEstimate], repeats: float) -> dict[str, TraitEstimate]:
    """The estimates, with intervals as wide as if a customer's further dialogues added nothing."""
    wider = dict(traits)
    for name, trait in traits.items():
        if repeats > 1 and trait.estimate is not None and trait.interval is not None:
            low, high = (
                trait.estimate + math.sqrt(repeats) * (end - trait.estimate) for end in trait.interval
            )
            interval = max(low, 0.0), high if name in ("question_cost", "browse", "shelf") else min(high, 1.0)
            wider[name] = replace(trait, interval=interval)
    return wider
