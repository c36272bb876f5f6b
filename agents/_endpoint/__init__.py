"""A language model behind an OpenAI-compatible server."""

from .endpoint import ChatEndpoint
from .errors import TransportError
from .messages import without_system

__all__ = ["ChatEndpoint", "TransportError", "without_system"]
