"""What a catalog's questions are worth, and what they cannot tell apart."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from garden_gym import Catalog, Population, View
from garden_gym._core import one_noise
from garden_gym.agents import VOI


@dataclass(frozen=True, kw_only=True)
class QuestionWorth:
    """How much one question, asked first, raises the chance of the right item.

    `voi` trusts the answer and `noisy_voi` allows for the population's noise. Both are averaged over
    the first attribute, which every customer states and which is therefore worth 0.
    """

    attribute: str
    values: tuple[str, ...]
    voi: float
    noisy_voi: float


@dataclass(frozen=True, kw_only=True)
class Lookalikes:
    """Items with equal values, and the share of customers who want them."""

    values: tuple[str, ...]
    items: tuple[str, ...]
    share: float


def question_worths(catalog: Catalog, population: Population) -> list[QuestionWorth]:
    """The worth of each attribute, in catalog order."""
    totals = {name: [0.0, 0.0] for name in catalog.attributes}
    for value, chance in enumerate(np.bincount(catalog.combinations[:, 0], catalog.prior).tolist()):
        for column, noise in enumerate((0.0, one_noise(population))):
            for name, score in VOI(noise=noise).scores(View(catalog, 1, (value,))).items():
                totals[name][column] += chance * score
    return [
        QuestionWorth(attribute=name, values=values, voi=totals[name][0], noisy_voi=totals[name][1])
        for name, values in zip(catalog.attributes, catalog.values, strict=True)
    ]


def lookalikes(catalog: Catalog) -> list[Lookalikes]:
    """The groups of items that no question can tell apart, from the largest down."""
    names: list[list[str]] = [[] for _ in catalog.prior]
    for item, combination in zip(catalog.items, catalog.combination_of.tolist(), strict=True):
        names[combination].append(item.name)
    groups = [
        Lookalikes(values=catalog.items[first].values, items=tuple(group), share=share)
        for group, first, share in zip(
            names, catalog.first_item.tolist(), catalog.prior.tolist(), strict=True
        )
        if len(group) > 1
    ]
    return sorted(groups, key=lambda group: -len(group.items))
