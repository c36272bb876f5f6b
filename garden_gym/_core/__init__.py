"""The shop and its rules. Nothing here reads a file or draws a random number."""

from .actions import Actions, Kind
from .belief import Evidence, Posterior, answer_chances, posterior
from .beyond_rules import departures
from .calling import AgentError, Caller, Policy
from .catalog import ANY, MAX_ATTRIBUTES, MAX_ITEMS, MAX_VALUES, Catalog, ValueIds
from .dialogue import Dialogue, card_of
from .encoding import BeliefEncoder, belief_assumptions, belief_encoder
from .goals import Goal, lookalikes, read_goal, said_id
from .item import Amounts, Item
from .labels import label_of, labelled, labelled_generated
from .layout import layout_of, observation_space
from .mask import mask_v0, statement_masks
from .offers import MOST_CELLS, Offers, case_cells, most_doubts, offer_actions, prospects, prospects_in
from .outcomes import Branch, Rules, RulesV0, RulesV1, chance_of_success, standing_in
from .patience import Share, Standing, Stayers, about_to_leave
from .population import V1_TRAITS, Customer, Population, one_noise, talk_of
from .presets import DEFAULT_PRESETS, INVENTED, PRESETS
from .scoring import LEAVE_COST, UNTOLD_COST, Outcome, satisfaction
from .traits import RULES, PerAttribute, RulesName, check_rules
from .turn import Turn
from .view import (
    MAX_TURNS,
    View,
    first_view,
    likeliest_offer,
    offer_chances,
    open_indices,
    posterior_of,
    statement_ids,
    turn_limit,
    word_on,
)
from .wording import (
    CORRECTION,
    GOODBYE,
    GOODBYE_IMPATIENT,
    NOT_UNDERSTOOD,
    PLAN_HEARD,
    REFUSAL,
    attribute_words,
    item_phrase,
    name_action,
    offer_words,
    printable,
    shelf_words,
    wish_words,
)
from .words import (
    ANSWERED,
    INDIFFERENT,
    KNOWN_WORD,
    NO_OFFER,
    OPEN,
    STATED,
    STATUSES,
    STOOD,
    UNSURE,
    flexibility,
    refused_in,
    shelf_items,
    shelves,
    weigh_words,
    word_of,
)

__all__ = [
    "ANSWERED", "ANY", "CORRECTION", "DEFAULT_PRESETS", "GOODBYE", "GOODBYE_IMPATIENT", "INDIFFERENT",
    "INVENTED", "KNOWN_WORD", "LEAVE_COST", "MAX_ATTRIBUTES", "MAX_ITEMS", "MAX_TURNS", "MAX_VALUES",
    "MOST_CELLS", "NOT_UNDERSTOOD", "NO_OFFER", "OPEN", "PLAN_HEARD", "PRESETS", "REFUSAL", "RULES",
    "STATED", "STATUSES", "STOOD", "UNSURE", "UNTOLD_COST", "V1_TRAITS", "Actions", "AgentError", "Amounts",
    "BeliefEncoder", "Branch", "Caller", "Catalog", "Customer", "Dialogue", "Evidence", "Goal", "Item",
    "Kind", "Offers", "Outcome", "PerAttribute", "Policy", "Population", "Posterior", "Rules", "RulesName",
    "RulesV0", "RulesV1", "Share", "Standing", "Stayers", "Turn", "ValueIds", "View", "about_to_leave",
    "answer_chances", "attribute_words", "belief_assumptions", "belief_encoder", "card_of", "case_cells",
    "chance_of_success", "check_rules", "departures", "first_view", "flexibility", "item_phrase",
    "label_of", "labelled", "labelled_generated", "layout_of", "likeliest_offer", "lookalikes", "mask_v0",
    "most_doubts", "name_action", "observation_space", "offer_actions", "offer_chances", "offer_words",
    "one_noise", "open_indices", "posterior", "posterior_of", "printable", "prospects", "prospects_in",
    "read_goal", "refused_in", "said_id", "satisfaction", "shelf_items", "shelf_words", "shelves",
    "standing_in", "statement_ids", "statement_masks", "talk_of", "turn_limit", "weigh_words", "wish_words",
    "word_of", "word_on",
]  # fmt: skip
