"""What to do next in a real conversation, with no environment."""

from .advice import Advice, Relaxation, Step
from .advisor import Advisor
from .conversation import Conversation

__all__ = ["Advice", "Advisor", "Conversation", "Relaxation", "Step"]
