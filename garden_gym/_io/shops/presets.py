"""Telling a preset's name from a file's path."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

from ..._support import InputError, unknown_name
from ..tables import name_key


def preset_named(source: object, kind: str, presets: Collection[str]) -> str | None:
    """The preset that `source` names, in any letter case. A bare word that is no file either is refused."""
    if not isinstance(source, str):
        return None
    preset = next((name for name in presets if name_key(name) == name_key(source)), None)
    if preset is None and re.fullmatch(r"[\w -]*", source) and not os.path.exists(source):
        raise InputError(f"{unknown_name(kind, source, presets)}, or give a file's path")
    return preset
