"""The shop and its rules. Nothing here reads a file or draws a random number."""

from .belief import Posterior, posterior
from .calling import AgentError, Caller
from .catalog import MAX_ATTRIBUTES, MAX_ITEMS, Catalog, Item, goal_combination
from .dialogue import Dialogue, Turn, named_values, unsure_reply
from .encoding import BeliefEncoder
from .labels import label_of, labelled
from .population import PRESETS, Customer, Population
from .rules import (
    LEAVE_COST,
    MAX_TURNS,
    UNTOLD_COST,
    Outcome,
    ValueIds,
    action_mask,
    answer_chances,
    satisfaction,
    turn_limit,
)
from .view import Policy, View, observation_space, open_indices, posterior_of, stated_value
from .wording import item_phrase, printable

__all__ = [
    "LEAVE_COST", "MAX_ATTRIBUTES", "MAX_ITEMS", "MAX_TURNS", "PRESETS", "UNTOLD_COST", "AgentError",
    "BeliefEncoder", "Caller", "Catalog", "Customer", "Dialogue", "Item", "Outcome", "Policy", "Population",
    "Posterior", "Turn", "ValueIds", "View", "action_mask", "answer_chances", "goal_combination",
    "item_phrase", "label_of", "labelled", "named_values", "observation_space", "open_indices", "posterior",
    "posterior_of", "printable", "satisfaction", "stated_value", "turn_limit", "unsure_reply",
]  # fmt: skip
