"""What a language model can be trained on: optimal dialogues, single moves, and their exact advantages."""

from .chats import optimal_chats
from .examples import BEYOND_BUDGET, FORMS, training_examples
from .reward import advantage_reward
from .style import TOOL_FORMS
from .template_check import TemplateCheck

__all__ = [
    "BEYOND_BUDGET", "FORMS", "TOOL_FORMS", "TemplateCheck", "advantage_reward", "optimal_chats",
    "training_examples",
]  # fmt: skip
