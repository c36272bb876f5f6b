"""Wrappers that change what an agent observes or is paid."""

from ._belief import BeliefObservation, VectorBeliefObservation
from ._learned_reward import LearnedReward
from ._masked import MaskedObservation, VectorMaskedObservation
from ._memory import MemoryObservation, VectorMemoryObservation
from ._regret_reward import RegretReward

__all__ = [
    "BeliefObservation",
    "LearnedReward",
    "MaskedObservation",
    "MemoryObservation",
    "RegretReward",
    "VectorBeliefObservation",
    "VectorMaskedObservation",
    "VectorMemoryObservation",
]
