"""The study page: its set-up, its database and its two roles. Only `web` needs the extra `serve`."""

from .assistant import PERSON, AssistantRole
from .customer import CustomerRole
from .results import MEASURES, export, outcome, table
from .staff import Move, Staff
from .store import Participant, Store
from .study import MAX_ROUNDS, ROLES, WISHES, Study, read_study_file
from .visit import Visit

__all__ = [
    "MAX_ROUNDS", "MEASURES", "PERSON", "ROLES", "WISHES", "AssistantRole", "CustomerRole", "Move",
    "Participant", "Staff", "Store", "Study", "Visit", "export", "outcome", "read_study_file", "table",
]  # fmt: skip
