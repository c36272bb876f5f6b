"""Studies beyond one score: other populations, sweeps, judges and the published findings."""

from .audit import audit_judges
from .comparison import compare_populations
from .judges import TranscriptJudge
from .report import write_report
from .reproduction import reproduce
from .sensitivity import sweep

__all__ = ["TranscriptJudge", "audit_judges", "compare_populations", "reproduce", "sweep", "write_report"]
