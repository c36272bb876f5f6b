"""Reading a key, and keeping it out of whatever is shown or saved."""

from __future__ import annotations

import os
import re
from typing import Any

from garden_gym import InputError

_SHORTEST_SECRET = 8  # Local servers take placeholders such as "x", which must not be blanked out of replies.


class Key:
    """The `value` of an environment `variable`, which is "" if there is none."""

    def __init__(self, variable: str | None, *, required: bool) -> None:
        self.variable = variable
        self.value = os.environ.get(variable, "").strip() if variable else ""
        if required and not self.value:
            # The name is not quoted, in case it is the key itself.
            raise InputError("the key's environment variable is not set: give its name, not the key")
        if not (self.value.isascii() and self.value.isprintable()):
            raise InputError(f"{variable} holds characters that no key has: set it again")
        self._pattern = "".join(map(_spellings, self.value))

    def hide(self, data: Any) -> Any:
        """JSON data with the key blanked out of its strings."""
        if isinstance(data, dict):
            return {self.hide(name): self.hide(value) for name, value in data.items()}
        if isinstance(data, list):
            return list(map(self.hide, data))
        if isinstance(data, str) and len(self.value) >= _SHORTEST_SECRET:
            return re.sub(self._pattern, "[key]", data)
        return data

    def quote(self, text: str) -> str:
        """A server's words as one short line, without even a short key."""
        if self.value:
            text = re.sub(rf"(?<!\w){self._pattern}(?!\w)", "[key]", self.hide(text))
        return " ".join(text.split())[:300] or "(empty)"


def _spellings(character: str) -> str:
    """Plain, or escaped for a URL or for JSON. Each proxy that quotes an error doubles the backslashes."""
    code = f"(?i:{ord(character):02x})"
    return rf"(?:\\{{0,7}}{re.escape(character)}|\\{{1,8}}u00{code}|%{code})"
