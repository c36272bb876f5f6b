"""Evaluation, training, studies and reports."""

from ._evaluation import evaluate, evaluate_log
from ._exam import ExamResult, exam, optimal_chats
from ._explanation import TurnRegret, explain
from ._feedback import FeedbackStudy, Themes, feedback_study, induce_metrics, plot_feedback_sweep
from ._fitting import Fit, fit_population
from ._learning import (
    Personalization,
    PreferenceStudy,
    RewardModel,
    fit_reward_model,
    personalize,
    plot_learning_curve,
    plot_reward_weights,
    preference_study,
)
from ._measures import initiative_entropy
from ._policy_check import check_policy
from ._results import AgentResult, Difference, Evaluation
from ._rl import TrainingRun, make_sb3_env, train
from ._sampling import sample_dialogues
from ._studies import (
    Audit,
    Comparison,
    Reproduction,
    Sweep,
    TranscriptJudge,
    audit_judges,
    compare_populations,
    reproduce,
    sweep,
    write_report,
)

__all__ = [
    "AgentResult",
    "Audit",
    "Comparison",
    "Difference",
    "Evaluation",
    "ExamResult",
    "FeedbackStudy",
    "Fit",
    "Personalization",
    "PreferenceStudy",
    "Reproduction",
    "RewardModel",
    "Sweep",
    "Themes",
    "TrainingRun",
    "TranscriptJudge",
    "TurnRegret",
    "audit_judges",
    "check_policy",
    "compare_populations",
    "evaluate",
    "evaluate_log",
    "exam",
    "explain",
    "feedback_study",
    "fit_population",
    "fit_reward_model",
    "induce_metrics",
    "initiative_entropy",
    "make_sb3_env",
    "optimal_chats",
    "personalize",
    "plot_feedback_sweep",
    "plot_learning_curve",
    "plot_reward_weights",
    "preference_study",
    "reproduce",
    "sample_dialogues",
    "sweep",
    "train",
    "write_report",
]
