"""A language model behind an OpenAI-compatible server."""

from .endpoint import ChatEndpoint
from .errors import TransportError

__all__ = ["ChatEndpoint", "TransportError"]
