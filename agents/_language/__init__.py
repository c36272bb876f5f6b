"""Agents that read and write text."""

from ._chat import TransportError
from ._endpoint import ChatEndpoint

__all__ = ["ChatEndpoint", "TransportError"]
