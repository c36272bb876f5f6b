"""The published findings, tested in the shop."""

from .report import FILES, write_report
from .reproduction import Reproduction, reproduce

__all__ = ["FILES", "Reproduction", "reproduce", "write_report"]
