"""A turn's regret, split by its cause."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from garden_gym import Solver, View
from garden_gym._core import posterior_of
from garden_gym._support import TIE


class Causes(NamedTuple):
    """Parts that add up to the regret."""

    asking_too_much: float = 0.0
    asking_too_little: float = 0.0
    wrong_question: float = 0.0
    wrong_item: float = 0.0
    not_telling: float = 0.0
    telling_too_much: float = 0.0
    unreadable: float = 0.0


def split_regret(solver: Solver, view: View, action: int | None) -> Causes:
    """Why this action lost what it lost."""
    catalog, regret = view.catalog, solver.appraise(view).regret(action)
    if not regret:
        return Causes()
    if action is None:
        return Causes(unreadable=regret)
    if action == catalog.actions.tell:
        return Causes(telling_too_much=regret)

    # Not telling costs nothing until a question or the recommendation ends the dialogue untold. Its
    # part is what the same action would not have lost, had the plan been told.
    told = solver.appraise(replace(view, told=True))
    own = min(regret, told.regret(action))
    untold = regret - own if regret - own > 1e-12 else 0.0
    likeliest = posterior_of(view, solver.population).likeliest()
    stopping = told.regret(catalog.offer(likeliest))
    if action in catalog.actions.recommendations:
        early = min(own, stopping)
        return Causes(asking_too_little=early, wrong_item=own - early, not_telling=untold)
    if stopping <= TIE:
        return Causes(asking_too_much=own, not_telling=untold)
    return Causes(wrong_question=own, not_telling=untold)
