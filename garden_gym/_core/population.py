"""Simulated customers: their traits, and the invented presets."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._support import InputError, check_count, check_number, fingerprint

MAX_TYPES = 10_000


@dataclass(frozen=True, kw_only=True, slots=True)
class Customer:
    """A type of customer. A `patience` of None is unlimited."""

    patience: int | None = None
    question_cost: float = 0.0
    cares: bool = False

    def __post_init__(self) -> None:
        unlimited = self.patience is None or self.patience == math.inf
        object.__setattr__(self, "patience", None if unlimited else check_count("patience", self.patience))
        object.__setattr__(self, "question_cost", check_number("question_cost", self.question_cost, 0, 1e6))
        if not isinstance(self.cares, bool | np.bool_):
            raise InputError(f"cares must be true or false, not {self.cares!r:.80}")
        object.__setattr__(self, "cares", bool(self.cares))

    def tolerates(self, questions: int) -> bool:
        """Whether they stay through this many questions."""
        return self.patience is None or questions <= self.patience


@dataclass(frozen=True, kw_only=True)
class Population:
    """How customers talk (`noise`, `extra`, `volunteer`), and a weighted table of their types.

    `weights` are scaled to add up to 1, and are equal if left out.
    """

    types: Sequence[Customer]
    weights: Sequence[float] = ()
    noise: float = 0.0
    extra: float = 0.0
    volunteer: float = 0.0
    name: str = field(default="custom", compare=False)

    def __post_init__(self) -> None:
        for trait in ("noise", "extra", "volunteer"):
            object.__setattr__(self, trait, check_number(trait, getattr(self, trait), 0, 1))
        types = tuple(self.types)
        if not 1 <= len(types) <= MAX_TYPES or not all(isinstance(kind, Customer) for kind in types):
            raise InputError(f"types must list 1 to {MAX_TYPES:,} Customer objects")
        weights = [check_number("a type's weight", weight) for weight in self.weights] or [1.0] * len(types)
        if len(weights) != len(types):
            raise InputError(f"there are {len(types)} types but {len(weights)} weights")
        total = sum(weights)
        if not 0 < total < math.inf:
            raise InputError("the types' weights must add up to a finite number above 0")
        if abs(total - 1) < 1e-12:  # Scaling twice would move the last digit of a stored population.
            total = 1.0
        object.__setattr__(self, "types", types)
        object.__setattr__(self, "weights", tuple(weight / total for weight in weights))

    @classmethod
    def independent(
        cls,
        *,
        patience: int | Mapping[Any, float] | Iterable[int | None] | None = None,
        question_cost: float | Mapping[float, float] | Iterable[float] = 0.0,
        cares: float = 0.0,
        noise: float = 0.0,
        extra: float = 0.0,
        volunteer: float = 0.0,
        name: str = "custom",
    ) -> Population:
        """A population whose three traits are independent.

        `patience` and `question_cost` each take one value, a list of equally likely values, or a
        mapping from value to weight. `cares` is the share of customers who want to be told.
        """
        share = check_number("cares", float(cares) if isinstance(cares, bool) else cares, 0, 1)
        tables = _table(patience), _table(question_cost), _table({False: 1 - share, True: share})
        if math.prod(map(len, tables)) > MAX_TYPES:
            raise InputError(f"a population holds at most {MAX_TYPES:,} types")
        rows = list(itertools.product(*tables))
        return cls(
            types=[Customer(patience=p, question_cost=c, cares=k) for (p, _), (c, _), (k, _) in rows],
            weights=[math.prod(weight for _, weight in row) for row in rows],
            noise=noise,
            extra=extra,
            volunteer=volunteer,
            name=name,
        )

    @property
    def fingerprint(self) -> str:
        """A digest of everything but the name. Figures compare only where it is equal."""
        types = [
            (kind.patience, kind.question_cost, kind.cares, round(weight, 12))
            for kind, weight in zip(self.types, self.weights, strict=True)
        ]
        return fingerprint([self.noise, self.extra, self.volunteer, types])

    def to_dict(self) -> dict[str, Any]:
        """The population as plain data, which `from_dict` reads back exactly."""
        return {
            "name": self.name,
            "noise": self.noise,
            "extra": self.extra,
            "volunteer": self.volunteer,
            "types": [
                {"patience": t.patience, "question_cost": t.question_cost, "cares": t.cares, "weight": weight}
                for t, weight in zip(self.types, self.weights, strict=True)
            ],
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Population:
        """The inverse of `to_dict`."""
        try:
            return cls(
                types=[
                    Customer(patience=row["patience"], question_cost=row["question_cost"], cares=row["cares"])
                    for row in data["types"]
                ],
                weights=[row["weight"] for row in data["types"]],
                noise=data["noise"],
                extra=data["extra"],
                volunteer=data["volunteer"],
                name=str(data["name"]),
            )
        except (KeyError, TypeError) as error:
            raise InputError(f"the stored population is damaged ({error!r})") from error


def _table(trait: object) -> list[tuple[Any, float]]:
    if isinstance(trait, Mapping):
        return [(value, w) for value, w in trait.items() if check_number(f"the weight of {value!r}", w) > 0]
    if isinstance(trait, Iterable) and not isinstance(trait, str):
        return [(value, 1.0) for value in trait]
    return [(trait, 1.0)]


PRESETS: Mapping[str, Population] = {
    preset.name: preset
    for preset in (
        Population.independent(
            name="realistic",
            noise=0.1,
            extra=0.3,
            volunteer=0.1,
            patience={1: 0.25, 2: 0.5, 3: 0.25},
            question_cost=[0.05, 0.1, 0.2],
            cares=0.5,
        ),
        Population.independent(
            name="llm-like", noise=0.02, extra=0.5, volunteer=0.5, question_cost=0.02, cares=0.2
        ),
        Population.independent(name="ideal", extra=0.3),
    )
}
