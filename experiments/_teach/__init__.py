"""What a language model can be trained on: optimal dialogues, single moves, and their exact advantages."""

from .chats import optimal_chats
from .examples import training_examples
from .reward import advantage_reward

__all__ = ["advantage_reward", "optimal_chats", "training_examples"]
