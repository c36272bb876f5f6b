"""A policy whose weights fit any shop. Importing this loads torch."""

from .inputs import INPUTS_VERSION
from .policy import PortablePolicy

__all__ = ["INPUTS_VERSION", "PortablePolicy"]
