"""A policy whose weights fit any shop. Importing this loads torch."""

from .inputs import INPUTS_VERSION, Inputs, inputs_of
from .policy import PortablePolicy
from .situations import from_observations

__all__ = ["INPUTS_VERSION", "Inputs", "PortablePolicy", "from_observations", "inputs_of"]
