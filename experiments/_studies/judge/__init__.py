"""How well judges of transcripts rank agents."""

from .audit import BUILT_IN_JUDGES, DEFAULT_CALIBRATION, DEFAULT_EPISODES, Audit, audit_judges
from .judges import ZERO_SHOT_WEIGHTS, TranscriptJudge
from .plots import plot_audit

__all__ = [
    "BUILT_IN_JUDGES", "DEFAULT_CALIBRATION", "DEFAULT_EPISODES", "ZERO_SHOT_WEIGHTS", "Audit",
    "TranscriptJudge", "audit_judges", "plot_audit",
]  # fmt: skip
