"""Evaluation, training, studies and reports."""

from ._evaluation import evaluate as evaluate
from ._evaluation import evaluate_log as evaluate_log
from ._exam import *  # noqa: F403
from ._explanation import TurnRegret as TurnRegret
from ._explanation import explain as explain
from ._feedback import *  # noqa: F403
from ._fitting import *  # noqa: F403
from ._learning import *  # noqa: F403
from ._measures import initiative_entropy as initiative_entropy
from ._policy_check import check_policy as check_policy
from ._rl import *  # noqa: F403
from ._sampling import sample_dialogues as sample_dialogues
from ._studies import *  # noqa: F403
