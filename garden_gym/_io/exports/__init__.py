"""The product exports of web shops, as plain tables."""

from .reading import EXPORT_HEADERS, Export, read_export

__all__ = ["EXPORT_HEADERS", "Export", "read_export"]
