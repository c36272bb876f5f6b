"""The work in one shop: its optimum and floor, and each agent's satisfaction."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from garden_gym import AgentError, InputError, Population, View
from garden_gym._core import Caller, prospects_in
from garden_gym._solver import (
    DEFAULT_BUDGET,
    BudgetExceeded,
    PooledTree,
    Tree,
    Walk,
    pooled_tree,
    shared_solver,
)
from garden_gym._support import first_best

from .._evaluate import NotPure, Player, pure_walk
from .._statistics import estimate
from .entrants import Run
from .levels import Level

Method = Literal["exact", "sampled", "unfinished", "cannot play", "failed"]


class Scale(NamedTuple):
    """The satisfactions that score 0 and 1."""

    floor: float
    optimum: float

    def score(self, satisfaction: float) -> float:
        """Where a satisfaction lies between the two."""
        return (satisfaction - self.floor) / (self.optimum - self.floor)


class Mark(NamedTuple):
    """One run in one shop. `note` says why it is not exact, and `margin` is for its `dialogues`, at 95%."""

    method: Method
    satisfaction: float | None = None
    margin: float = 0.0
    note: str | None = None
    dialogues: int = 0


class LikeliestItem:
    """Offers the item with the highest exact chance at once, and again after a refusal."""

    def __init__(self, population: Population) -> None:
        self._population = population

    def act(self, view: View) -> int:
        return self.act_batch([view])[0]

    def act_batch(self, views: Sequence[View]) -> list[int]:
        return [views[0].catalog.offer(first_best(row[0])) for row in prospects_in(views, self._population)]


def mark_level(
    level: Level, scale: Scale | None, runs: Sequence[Run], episodes: int, seed: int
) -> tuple[Scale, list[Mark | AgentError]]:
    """All runs share one tree and one solver. A `scale` that is known is not worked out again."""
    tree = pooled_tree(shared_solver(*level.shop)) if scale is None else PooledTree(*level.shop)
    if scale is None:
        floor = level.task and level.task.floor
        policy = level.shop.policy(floor) if floor else LikeliestItem(level.shop.population)
        optimum = shared_solver(*level.shop).optimum
        assert optimum is not None, "every shop of the suite fits the default budget"
        scale = Scale(_satisfaction(tree.walk(Caller(policy), DEFAULT_BUDGET)), optimum)
    marks: list[Mark | AgentError] = []
    for run in runs:
        try:
            marks.append(
                _mark(level, tree, Caller(level.assumed.policy(run.agent), run.name), episodes, seed)
            )
        except InputError as error:
            marks.append(Mark("cannot play", note=str(error)))
        except AgentError as error:
            # Such as asking for an attribute that this catalog lacks.
            tied = isinstance(error.__cause__, InputError)
            marks.append(Mark("cannot play", note=str(error.__cause__)) if tied else error)
    return scale, marks


def _mark(level: Level, tree: Tree, caller: Caller, episodes: int, seed: int) -> Mark:
    note = "it does not declare pure = True"
    again = 100 if level.task else 5  # The test shops are many, and their checks of purity add up.
    if caller.pure:
        note = "it reaches too many views"
        try:
            with suppress(BudgetExceeded):
                return Mark("exact", _satisfaction(pure_walk(tree, caller, DEFAULT_BUDGET, again)))
        except NotPure as reason:
            caller.pure, note = False, f"it declares pure = True, but {reason}"
    # The turns' regrets have the same mean as the optimum less the reward, and far less noise.
    solver = shared_solver(*level.shop)
    regret = estimate(
        [
            sum(
                solver.appraise(view).regret(turn.action)
                for view, turn in zip(d.views(), d.turns, strict=False)
            )
            for d, _ in Player(caller).run(level.shop.env(), episodes, seed)
        ]
    )
    return Mark("sampled", solver.bounds[0] - regret.mean, regret.margin or 0.0, note, episodes)


def _satisfaction(walk: Walk) -> float:
    return float(sum(ending.chance * ending.satisfaction for ending in walk.endings))
