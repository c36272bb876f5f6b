"""The regret of each turn of a dialogue."""

from __future__ import annotations

from dataclasses import dataclass

from garden_gym import Catalog, Dialogue, Outcome, Solver, View, load_population
from garden_gym._core import item_phrase, name_action
from garden_gym._io.shops import PopulationSource
from garden_gym._solver import shared_solver


@dataclass(frozen=True, kw_only=True)
class TurnRegret:
    """What a turn lost, in expected satisfaction, against the best action given what had been said.

    Unless `exact`, it is measured against the lower bounds of a bounded lookahead.
    """

    action: int | None
    best_action: int
    regret: float
    exact: bool
    verdict: str


def explain(dialogue: Dialogue, *, population: PopulationSource | Solver = "realistic") -> list[TurnRegret]:
    """Each turn's regret with these customers. Over many dialogues, their sum averages the agent's regret."""
    solver = (
        population
        if isinstance(population, Solver)
        else shared_solver(dialogue.catalog, load_population(population), dialogue.max_turns)
    )
    views = dialogue.views()
    return [judge_turn(solver, view, turn.action) for view, turn in zip(views, dialogue.turns, strict=False)]


def judge_turn(solver: Solver, view: View, action: int | None) -> TurnRegret:
    """With a verdict such as "asking size lost 0.12; best: recommend the plum"."""
    catalog, appraisal = view.catalog, solver.appraise(view)
    regret, best = appraisal.regret(action), appraisal.best_action
    done = "an unreadable turn" if action is None else _phrase(catalog, action, "ing")
    verdict = f"{done} lost nothing"
    if regret >= 1e-9:
        amount = f"{regret:.2f}" if regret >= 0.005 else "under 0.005"
        verdict = f"{done} lost {amount}; best: {_phrase(catalog, best, '')}"
        # Telling is best until it is done, which says nothing about the choice that went wrong.
        if best == view.tell() and view.turns_left > 1:
            verdict += f", then {_phrase(catalog, solver.appraise(view.after(best)).best_action, '')}"
    exact = solver.exact and appraisal.exact
    return TurnRegret(action=action, best_action=best, regret=regret, exact=exact, verdict=verdict)


def describe_outcome(outcome: Outcome) -> str:
    """A satisfaction and its items, in a sentence."""
    ending = "they left" if outcome.left else "right item" if outcome.success else "wrong item"
    untold = ", and they wanted to be told the plan" * outcome.untold
    cost = f"questions cost {outcome.question_cost:.2f}"
    return f"Satisfaction {outcome.satisfaction:+.2f}: {ending}, {cost}{untold}."


def _phrase(catalog: Catalog, action: int, ending: str) -> str:
    if (item := catalog.actions.item(action)) is not None:
        return f"recommend{ending} {item_phrase(catalog, item)}"
    kind, attribute = name_action(catalog, action)
    return f"{kind}{ending} {attribute or 'the plan'}"
