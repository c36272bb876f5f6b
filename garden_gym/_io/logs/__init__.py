"""Logs of dialogues."""

from .lines import LOG_FORMAT, file_start
from .log import Log, open_log, read_log, write_log
from .records import to_record

__all__ = ["LOG_FORMAT", "Log", "file_start", "open_log", "read_log", "to_record", "write_log"]
