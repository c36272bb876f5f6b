"""Reading `reset(options=...)`, which can fix the customer, the goal and the opening."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from .._core import Catalog, Customer, goal_combination
from .._support import InputError, unknown_name

_OPTIONS = ("customer", "goal", "opening")


class Fixed(NamedTuple):
    """What the options fix; the rest is None. `second` is as in `Arrivals`."""

    customer: Customer | None
    goal: int | None
    second: int | None


def read_options(catalog: Catalog, options: Mapping[str, object], *, strict: bool = True) -> Fixed:
    """Check the options. With `strict`, a key that is not one of ours is an error."""
    for key in options:
        if strict and key not in _OPTIONS:
            raise unknown_name("reset option", key, _OPTIONS)
    customer, goal, opening = (options.get(key) for key in _OPTIONS)
    return Fixed(
        None if customer is None else _customer(customer),
        None if goal is None else goal_combination(catalog, goal),
        None if opening is None else _second_attribute(catalog, opening),
    )


def _customer(customer: object) -> Customer:
    if isinstance(customer, Customer):
        return customer
    if not isinstance(customer, Mapping):
        raise InputError(f"the customer must be a Customer or a dict of traits, not {customer!r:.80}")
    for trait in customer:
        if trait not in Customer.__dataclass_fields__:
            raise unknown_name("trait", trait, Customer.__dataclass_fields__)
    return Customer(**customer)


def _second_attribute(catalog: Catalog, opening: object) -> int:
    names = [opening] if isinstance(opening, str) else opening
    if not isinstance(names, list | tuple):
        raise InputError(f"the opening must list attribute names, not {opening!r:.80}")
    others = {catalog.attribute_index(name) for name in names} - {0}
    if len(others) > 1:
        raise InputError(f"an opening names {catalog.attributes[0]!r} and at most one other attribute")
    return others.pop() if others else 0
