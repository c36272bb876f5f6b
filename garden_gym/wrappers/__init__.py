"""Wrappers that change what an agent observes or is paid."""

from ._belief import BeliefObservation
from ._learned_reward import LearnedReward
from ._masked import MaskedObservation
from ._regret_reward import RegretReward

__all__ = ["BeliefObservation", "LearnedReward", "MaskedObservation", "RegretReward"]
