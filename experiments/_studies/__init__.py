"""Studies beyond one score: other populations, sweeps, judges and the published findings."""

from .audit import Audit, audit_judges
from .comparison import Comparison, compare_populations
from .judges import TranscriptJudge
from .report import write_report
from .reproduction import Reproduction, reproduce
from .sensitivity import Sweep, sweep

__all__ = [
    "Audit",
    "Comparison",
    "Reproduction",
    "Sweep",
    "TranscriptJudge",
    "audit_judges",
    "compare_populations",
    "reproduce",
    "sweep",
    "write_report",
]
