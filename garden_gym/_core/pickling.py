"""Opening pickles that were made when a class had fewer fields."""

from __future__ import annotations

from typing import Any, ClassVar


class Growing:
    """A base for dataclasses whose later fields have defaults. Some pickles list the fields by position."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __setstate__(self, state: dict[str, object] | list[object]) -> None:
        vars(self).update(
            state if isinstance(state, dict) else zip(self.__dataclass_fields__, state, strict=False)
        )
