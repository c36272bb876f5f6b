"""The regret of each turn of a dialogue."""

from __future__ import annotations

from dataclasses import dataclass, replace

from garden_gym import Dialogue, InputError, Outcome, Solver, View, load_population
from garden_gym._core import attribute_words, item_phrase, name_action
from garden_gym._io.shops import PopulationSource
from garden_gym._solver import shared_solver


@dataclass(frozen=True, kw_only=True)
class TurnRegret:
    """What a turn lost, in expected satisfaction, against the best action given what had been said.

    Unless `exact`, it is measured against a lookahead's values: lower bounds, or under v1 estimates.
    """

    action: int | None
    best_action: int
    regret: float
    exact: bool
    verdict: str


def explain(dialogue: Dialogue, *, population: PopulationSource | Solver | None = None) -> list[TurnRegret]:
    """Each turn's regret with these customers, by default those of the dialogue's rules.

    Over many dialogues, the sum of a dialogue's regrets averages the agent's regret.
    """
    if isinstance(population, Solver):
        solver = population
    else:
        customers = load_population(population, rules=dialogue.rules if population is None else None)
        if (customers.rules, dialogue.rules) == ("v1", "v0"):
            raise InputError(
                f"the dialogue follows the v0 rules, but the population {customers.name!r} needs v1"
            )
        solver = shared_solver(dialogue.catalog, customers.under(dialogue.rules), dialogue.max_turns)
    judged = []
    for view, turn in zip(dialogue.views(), dialogue.turns, strict=False):
        judged.append(judge_turn(solver, view, turn.action))
        if turn.action is None and (turn.corrected or turn.left or turn.warned):
            judged[-1] = replace(judged[-1], regret=0.0, verdict="no move of the rules, so it is not judged")
    return judged


def judge_turn(solver: Solver, view: View, action: int | None) -> TurnRegret:
    """With a verdict such as "asking size lost 0.12; best: recommend the plum"."""
    appraisal = solver.appraise(view)
    regret, best = appraisal.regret(action), appraisal.best_action
    done = (
        "an unreadable turn" if action is None else _phrase(view, action, "ing") + _circumstance(view, action)
    )
    verdict = f"{done} lost nothing"
    if regret >= 1e-9:
        amount = f"{regret:.2f}" if regret >= 0.005 else "under 0.005"
        verdict = f"{done} lost {amount}; best: {_phrase(view, best, '')}"
        # A free tell is best until it is done, which says nothing about the choice that went wrong.
        if view.rules == "v0" and best == view.tell() and view.turns_left > 1:
            verdict += f", then {_phrase(view, solver.appraise(view.after(best)).best_action, '')}"
    exact = solver.exact and appraisal.exact
    return TurnRegret(action=action, best_action=best, regret=regret, exact=exact, verdict=verdict)


def describe_outcome(outcome: Outcome, rules: str = "v0") -> str:
    """A satisfaction and its items, in a sentence."""
    ending = "they left" if outcome.left else "right item" if outcome.success else "wrong item"
    if outcome.handed_over:
        ending = f"{'a' if outcome.success else 'no'} right item on the shelf"
    charged = "questions" if rules == "v0" else "the talk and the refusal" if outcome.refused else "the talk"
    items = [ending, f"{charged} cost {outcome.question_cost:.2f}"]
    items += [f"browsing cost {outcome.browse_cost:.2f}"] * outcome.handed_over
    items += ["and they wanted to be told the plan"] * outcome.untold
    return f"Satisfaction {outcome.satisfaction:+.2f}: {', '.join(items)}."


def _phrase(view: View, action: int, ending: str) -> str:
    catalog = view.catalog
    kind, attribute = name_action(catalog, action)
    if (item := catalog.actions.item(action)) is not None:
        return f"recommend{ending} {item_phrase(catalog, item)}"
    if kind == "hand_over":
        return f"hand{ending} over"
    if kind == "tell" and view.rules != "v0" and (unread := {*view.answer_ids} - {*view.read_back_ids}):
        return f"read{ending} back {attribute_words(catalog, unread)}"
    return f"{kind}{ending} {attribute or 'the plan'}"


def _circumstance(view: View, action: int) -> str:
    """Why a move was bound to fail under v1, where the words alone may not show it."""
    if view.rules == "v0":
        return ""
    if action in view.catalog.actions.demands:
        if view.refused_index is not None:
            return " after a refusal"
        if view.warned or view.turns_left == 1:
            return " after the warning" if view.warned else " on the last turn"
    if view.action_mask()[action]:
        return ""
    return " when they had already said it" if action in view.catalog.actions.asks else " again"


def regret_against(exact: bool, rules: str) -> str:
    """What a turn's regret is measured against, as reports name it."""
    return "optimum" if exact else f"lookahead {'lower bound' if rules == 'v0' else 'estimate'}"
