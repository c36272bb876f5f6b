"""Refusing an output path before the work, which a failure afterwards would lose."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from garden_gym import InputError
from garden_gym._support import StrPath


def check_output(path: StrPath | None, *inputs: str | None, overwrite: bool = True) -> None:
    """Refuse a file that cannot be written, is one of `inputs`, or holds anything and may not be replaced."""
    if not path:
        return
    target = Path(os.path.realpath(path))
    folder = next(parent for parent in target.parents if os.path.exists(parent))
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {folder} is not a writable folder; name another") from error
    try:
        size = target.stat().st_size
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    if not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file; name a file")
    if any(source and os.path.exists(source) and target.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input of this command: write to another file")
    if size and not overwrite:
        raise InputError(
            f"{path} already exists: write somewhere else, or replace it with --overwrite (overwrite=True)"
        )
