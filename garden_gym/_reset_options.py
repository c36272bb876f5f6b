"""Reading `reset(options=...)`, which can fix the customer, the goal and the opening."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ._catalog import Catalog
from ._errors import InputError, check_count, unknown_name
from ._population import Customer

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


def goal_combination(catalog: Catalog, goal: object) -> int:
    """The combination named by an item's name or index, or by one value per attribute."""
    if isinstance(goal, str):
        return int(catalog.combination_of[catalog.item_index(goal)])
    if isinstance(goal, Mapping):
        pairs = list(goal.items())
    elif isinstance(goal, Sequence):
        pairs = list(zip(catalog.attributes, goal, strict=False)) if len(goal) <= catalog.tell_action else []
    else:
        return int(catalog.combination_of[check_count("the goal's item index", goal, 0, len(catalog) - 1)])
    ids = sorted(catalog.value_id(attribute, value) for attribute, value in pairs)
    if len(ids) != len(catalog.attributes):
        raise InputError(f"a goal needs one value for each of {', '.join(catalog.attributes)}")
    matches = np.flatnonzero((catalog.combinations == ids).all(axis=1))
    if not len(matches):
        raise InputError(f"no item has the values {goal!r}")
    return int(matches[0])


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
