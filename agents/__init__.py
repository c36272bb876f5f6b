"""The question selector, policies and personalizers."""

from ._advisor import Advice as Advice
from ._advisor import Advisor as Advisor
from ._advisor import Step as Step
from ._information import value_of_information as value_of_information
from ._language import *  # noqa: F403
from ._optimal import Optimal as Optimal
from ._personalizers import *  # noqa: F403
from ._policy_tree import TreePolicy as TreePolicy
from ._policy_tree import policy_tree as policy_tree
from ._sb3 import SB3Agent as SB3Agent
from ._scripted import *  # noqa: F403
from ._selector import *  # noqa: F403
from ._specs import make_agent as make_agent
