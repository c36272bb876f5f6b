"""Keeping an output from replacing a file unasked."""

from __future__ import annotations

import os

from garden_gym import InputError
from garden_gym._support import StrPath


def refuse_existing(path: StrPath | None, *, overwrite: bool) -> None:
    """Refuse to write over a file with anything in it. Call this before any work."""
    if path is not None and not overwrite and os.path.isfile(path) and os.path.getsize(path):
        raise InputError(
            f"{path} already exists: write somewhere else, or replace it with --overwrite (overwrite=True)"
        )
