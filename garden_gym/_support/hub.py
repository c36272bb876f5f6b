"""Loading what a folder or a name on the Hugging Face Hub holds."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TypeVar

from .errors import InputError, MissingExtraError

_Loaded = TypeVar("_Loaded")


def pretrained(name: str, kind: str, load: Callable[[str], _Loaded]) -> _Loaded:
    """What `load` makes of the folder or the name. If it fails, one line says why this is no such `kind`."""
    path = os.path.expanduser(name)
    if not name.strip() or (not os.path.isdir(path) and (name[0] in "./~" or os.path.exists(path))):
        raise InputError(f"{name!r:.200} is not a folder: give a model's folder, or its name")
    try:
        return load(path)
    except MissingExtraError:
        raise
    except Exception as error:  # The hub, Transformers and torch each raise their own kinds.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"cannot load {name!r:.200} as {kind}: {cause:.400}") from error
