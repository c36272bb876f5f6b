"""The question selector, policies and personalizers."""

from ._information import value_of_information as value_of_information
from ._language import *  # noqa: F403
from ._optimal import Optimal as Optimal
from ._personalizers import *  # noqa: F403
from ._sb3 import SB3Agent as SB3Agent
from ._scripted import *  # noqa: F403
from ._selector import *  # noqa: F403
from ._specs import make_agent as make_agent
