"""Reading one versioned JSON object."""

from __future__ import annotations

import json
from collections.abc import Mapping

from .errors import InputError
from .files import StrPath
from .text import read_text


def read_stored(
    source: StrPath | Mapping[str, object], format_name: str, newest: int, what: str
) -> tuple[str, Mapping[str, object]]:
    """A name for messages, and the object, once its format and version are known to be readable."""
    name = f"this {what}" if isinstance(source, Mapping) else str(source)
    text = "" if isinstance(source, Mapping) else read_text(source)
    try:
        data = source if isinstance(source, Mapping) else json.loads(text, parse_float=_number)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON ({error}): give a file that save() wrote") from error
    if not isinstance(data, Mapping) or data.get("format") != format_name:
        raise InputError(f"{name} is not a saved {what}: give a file that save() wrote")
    version = data.get("version")
    if isinstance(version, bool) or not isinstance(version, int | float) or not version >= 1:
        raise InputError(f"{name} is damaged: its version is {version!r:.80}")
    if version > newest:
        raise InputError(
            f"{name} has format version {version}, and this one reads {newest}: upgrade garden-gym"
        )
    return name, data


def _number(text: str) -> float:
    """Tools that keep every number as a float write 12 as 12.0."""
    number = float(text)
    return int(number) if number.is_integer() else number
