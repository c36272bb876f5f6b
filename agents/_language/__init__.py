"""Agents that read and write text."""

from ._endpoint import ChatEndpoint, TransportError

__all__ = ["ChatEndpoint", "TransportError"]
