"""A language model as the customer."""

from .running import DEFAULT_VISITS, PERSONA, simulate_customers

__all__ = ["DEFAULT_VISITS", "PERSONA", "simulate_customers"]
