"""The shop and its rules. Nothing here reads a file or draws a random number."""

from .actions import Actions, Kind
from .belief import Posterior, answer_chances, posterior
from .calling import AgentError, Caller, Policy
from .catalog import MAX_ATTRIBUTES, MAX_ITEMS, Catalog, Item, ValueIds, goal_combination
from .dialogue import Dialogue
from .encoding import BeliefEncoder
from .labels import label_of, labelled
from .layout import layout_of, observation_space
from .mask import action_mask, statement_masks
from .outcomes import Branch, Rules, chance_of_success
from .patience import Standing, Stayers
from .population import PRESETS, Customer, Population
from .scoring import LEAVE_COST, UNTOLD_COST, Outcome, satisfaction
from .turn import Turn
from .view import MAX_TURNS, View, open_indices, posterior_of, stated_value, turn_limit
from .wording import (
    GOODBYE_IMPATIENT,
    GOODBYE_OUT_OF_TURNS,
    NOT_UNDERSTOOD,
    PLAN_HEARD,
    item_phrase,
    name_action,
    offer_words,
    opening_words,
    printable,
    reply_words,
    unsure_reply,
)

__all__ = [
    "GOODBYE_IMPATIENT", "GOODBYE_OUT_OF_TURNS", "LEAVE_COST", "MAX_ATTRIBUTES", "MAX_ITEMS", "MAX_TURNS",
    "NOT_UNDERSTOOD", "PLAN_HEARD", "PRESETS", "UNTOLD_COST", "Actions", "AgentError", "BeliefEncoder",
    "Branch", "Caller", "Catalog", "Customer", "Dialogue", "Item", "Kind", "Outcome", "Policy",
    "Population", "Posterior", "Rules", "Standing", "Stayers", "Turn", "ValueIds", "View", "action_mask",
    "answer_chances", "chance_of_success", "goal_combination", "item_phrase", "label_of", "labelled",
    "layout_of", "name_action", "observation_space", "offer_words", "open_indices", "opening_words",
    "posterior", "posterior_of", "printable", "reply_words", "satisfaction", "stated_value",
    "statement_masks", "turn_limit", "unsure_reply",
]  # fmt: skip
