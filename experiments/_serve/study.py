"""A study's set-up, and its TOML file."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from garden_gym import Catalog, InputError, Population
from garden_gym._core import talk_of
from garden_gym._support import check_count, check_version, read_text, unknown_name

from .._shop import Shop

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ROLES = ("customer", "assistant")
WISHES = ("card", "own", "either")
MAX_ROUNDS = 100
MAX_ITEMS = 100_000

_FILE_VERSION = 1
_CONSENT = """You will visit a shop, where a computer program serves you. Then you say how it went.

Your choices, ratings and comments are stored, with their times. Your name and your network address are not. \
A cookie keeps your place.

You may stop at any time. To have your data deleted, give your participant number to whoever invited you."""
_TEXTS = "title", "wish", "id_parameter", "completion_code", "host", "public_url"
_FILES = "catalog", "population", "sales", "consent"
_READING = "name_column", "popularity_column", "sheet", "encoding"
_NUMBERS = "rounds", "max_turns", "max_participants", "agent_timeout", "port"
_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(("agents", "roles", "attributes", "several"), ((list, str), 'a list such as ["a", "b"]')),
    **dict.fromkeys(_NUMBERS, ((int, float), "a number")),
    **dict.fromkeys((*_TEXTS, *_FILES, *_READING), ((str,), "in quotes")),
    "merge": ((bool,), "true or false"),
}


@dataclass(frozen=True, kw_only=True)
class Study:
    """All that shapes what participants meet, and so must not change once they have begun."""

    shop: Shop
    title: str = "The shop"
    roles: Sequence[str] = ROLES
    agents: Sequence[str] = ("optimal", "best-script")
    rounds: int = 3
    wish: str = "either"
    consent: str = _CONSENT
    id_parameter: str = ""
    completion_code: str = ""

    def __post_init__(self) -> None:
        check_count("rounds", self.rounds, 1, MAX_ROUNDS)
        talk_of(self.shop.catalog, self.shop.population)
        if len(self.shop.catalog) > MAX_ITEMS:
            raise InputError(f"a study holds at most {MAX_ITEMS:,} items: use --merge, or fewer rows")
        for role in set(self.roles) - set(ROLES):
            raise unknown_name("role", role, ROLES)
        if self.wish not in WISHES:
            raise unknown_name("wish", self.wish, WISHES)
        for name, listed in ("roles", self.roles), ("agents", self.agents):
            if not listed or len(set(listed)) < len(listed):
                raise InputError(f"{name} must name at least one, and none twice")
        if not (self.consent.strip() and self.title.strip()):
            raise InputError("the title and the consent text must not be empty")
        if not re.fullmatch(r"[\w.-]*", self.id_parameter, re.ASCII):
            raise InputError(f"id_parameter is a name such as PROLIFIC_PID, not {self.id_parameter!r:.80}")

    def to_dict(self) -> dict[str, Any]:
        """The set-up as plain data, which `from_dict` reads back."""
        catalog, population, max_turns = self.shop
        shop = {"catalog": catalog.to_dict(), "population": population.to_dict(), "max_turns": max_turns}
        return {name: value for name, value in vars(self).items() if name != "shop"} | shop

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Study:
        """The inverse of `to_dict`."""
        shop = Catalog.from_dict(data["catalog"]), Population.from_dict(data["population"]), data["max_turns"]
        return cls(shop=Shop(*shop), **{name: data[name] for name in data if name not in Shop._fields})

    def differences(self, other: Study) -> list[str]:
        """Each setting that the other has otherwise, with its value here if that is short."""
        ours, theirs = self._settings(), other._settings()
        return [
            f"{name} (it was {value!r})" if len(repr(value)) < 60 and not hasattr(value, "name") else name
            for name, value in ours.items()
            if value != theirs[name]
        ]

    def _settings(self) -> dict[str, object]:
        settings = vars(self) | self.shop._asdict() | {"shop": None}
        return settings | {"roles": sorted(self.roles), "agents": sorted(self.agents)}


def read_study_file(path: str) -> dict[str, Any]:
    """The settings in a TOML file, checked by name and type. It may name files that lie beside it."""
    try:
        given = tomllib.loads(read_text(path).replace("\xa0", " "))  # As in text copied from a web page.
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        lines = "title = \"Shop\", merge = true or catalog = 'data\\shop.csv'"
        raise InputError(f"{path} is not valid TOML ({error}); write lines such as {lines}") from error
    check_version(given.pop("version", None), _FILE_VERSION, path, required=False)
    settings = {}
    for written, value in given.items():
        key = written.lower().replace("-", "_") + "s" * (written.lower() in ("agent", "role"))
        if key not in _KINDS:
            raise InputError(f"{path}: {unknown_name('setting', written, _KINDS)}")
        kinds, wanted = _KINDS[key]
        if type(value) not in kinds or (type(value) is list and set(map(type, value)) - {str}):
            raise InputError(f"{path}: {written} must be {wanted}, not {value!r:.80}")
        if key in _FILES and os.path.isfile(beside := Path(path).parent / value):
            value = str(beside)
        settings[key] = [value] if key in ("agents", "roles", "several") and isinstance(value, str) else value
    return settings
