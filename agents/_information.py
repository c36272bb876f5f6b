"""The value of information for any finite decision problem."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from garden_gym import InputError
from garden_gym._support import Floats

MAX_CELLS = 20_000_000


def value_of_information(prior: ArrayLike, utilities: ArrayLike, *likelihoods: ArrayLike) -> float:
    """How much the expected utility of the best decision rises once the questions are answered.

    `prior[s]` is the chance of state s, and `utilities[d][s]` the utility of decision d in it. Each
    question is a table `likelihood[s][v]`, the chance of answer v in state s. Several questions are
    valued as one bundle, with answers that are independent given the state.
    """
    chances = _distributions("the prior", prior, 1)
    payoffs = _table("utilities", utilities, 2)
    tables = [_distributions(f"likelihood {n}", table, 2) for n, table in enumerate(likelihoods, 1)]
    if payoffs.shape[1] != len(chances):
        raise InputError(f"utilities needs one column for each of the prior's {len(chances)} states")
    if any(len(table) != len(chances) for table in tables):
        raise InputError(f"a likelihood needs one row for each of the prior's {len(chances)} states")
    outcomes = math.prod(table.shape[1] for table in tables)
    if tables and outcomes * max(payoffs.shape) > MAX_CELLS:
        raise InputError(f"the bundle's {outcomes:,} joint answers need over {MAX_CELLS:,} cells: ask fewer")
    joint = chances[:, None]
    for table in tables:
        joint = (joint[:, :, None] * table[:, None, :]).reshape(len(chances), -1)
    return max(0.0, float((payoffs @ joint).max(axis=0).sum() - (payoffs @ chances).max()))


def _table(name: str, values: ArrayLike, dimensions: int) -> Floats:
    try:
        table = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        table = np.zeros(0)
    if table.ndim != dimensions or not table.size or not np.isfinite(table).all():
        raise InputError(f"{name} must be a {'list' if dimensions == 1 else 'table'} of finite numbers")
    return table


def _distributions(name: str, values: ArrayLike, dimensions: int) -> Floats:
    table = _table(name, values, dimensions)
    if (table < 0).any() or not np.allclose(table.sum(axis=-1), 1, rtol=0, atol=1e-6):
        raise InputError(f"{'each row of ' * (dimensions - 1)}{name} must hold chances that add up to 1")
    return table
