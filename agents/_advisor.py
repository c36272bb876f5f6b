"""What to do next in a real conversation, with no environment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from garden_gym import Appraisal, InputError, Solver, View
from garden_gym._core import (
    Kind,
    Turn,
    attribute_words,
    lookalikes,
    name_action,
    posterior_of,
    prospects_in,
    refused_in,
    shelf_items,
)
from garden_gym._io.shops import CatalogSource, PopulationSource, find_value, is_indifferent, is_no_answer
from garden_gym._support import TIE, Floats, check_count

ADVISOR_LOOKAHEAD = 20_000

_ITEMS_LISTED = 3


@dataclass(frozen=True, kw_only=True)
class Step:
    """An action, the attribute or item that it names, and the satisfaction to expect from it."""

    action: Kind
    target: str | None
    value: float

    def __str__(self) -> str:
        return self.action.replace("_", " ") if self.target is None else f"{self.action} {self.target}"


@dataclass(frozen=True, kw_only=True)
class Advice(Step):
    """The best step, why, and the other useful steps from the best down.

    Unless `exact`, values are lower bounds, and no step is worth more than `upper`. `confidence` is
    the chance that the likeliest item is right. Under v1, `shelf` names the items that a hand-over shows.
    """

    reason: str
    alternatives: tuple[Step, ...]
    confidence: float
    exact: bool
    upper: float
    shelf: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `garden-gym advise --json` prints it."""
        return asdict(self) | {"alternatives": [asdict(step) for step in self.alternatives]}


class Advisor:
    """Plans from whatever a customer has said, spending up to `lookahead` nodes on each new situation."""

    pure: ClassVar[bool] = True

    def __init__(
        self,
        catalog: CatalogSource = "garden",
        population: PopulationSource | None = None,
        *,
        max_turns: int | None = None,
        lookahead: int = ADVISOR_LOOKAHEAD,
        rules: str | None = None,
    ) -> None:
        self._solver = Solver(
            catalog, population, max_turns=max_turns, budget=0, lookahead=lookahead, rules=rules
        )
        self.catalog, self.population = self._solver.catalog, self._solver.population

    def advise(
        self,
        said: Mapping[str, object] | None = None,
        *,
        answers: Mapping[str, object] | None = None,
        told: int = False,
        read_back: Sequence[str] = (),
        corrected: Mapping[str, object] | None = None,
        warned: bool = False,
        refused: str | int | None = None,
    ) -> Advice:
        """The next step.

        `said` is what the customer said unprompted, which is trusted. `answers` are replies to
        questions, which may be wrong. An attribute that was asked twice has a list, and one that they
        did not know has None, and is not asked again. `told` says whether they have heard the plan.

        Under v1 a value can be "any", and `told` can count the tells. Of the answers that were read back,
        `read_back` lists those that stood and `corrected` gives the new values. `warned` says that they
        have to go soon, and `refused` is the item that they turned down.
        """
        catalog, population = self.catalog, self.population
        given = map(_by_attribute, ("said", "answers", "corrected"), (said, answers, corrected))
        view = self._view(*given, told=told, read_back=read_back, warned=warned, refused=refused)
        appraisal = self._solver.appraise(view)
        offers, chances, on_shelf = self._offers(view)
        mask = view.action_mask()
        useful = [
            action for action in catalog.actions.demands if mask[action] and action not in view.unanswered
        ]
        useful += offers + [catalog.actions.hand_over] * (view.rules != "v0")
        best = _step(appraisal, appraisal.best_action)
        others = [_step(appraisal, action) for action in useful if action != appraisal.best_action]
        others.sort(key=lambda step: -step.value)
        reason = _reason(appraisal, best, others, chances, on_shelf)
        if best.action == "tell" and view.rules == "v0":
            reason += f" Then {view.action_name(self._solver.best_action(view.after(view.tell())))}."
        shelf = () if view.rules == "v0" else shelf_items(view, population.shelf)
        if not any(np.isin(catalog.combinations, view.stated_ids).sum(axis=1) == len(view.stated_ids)):
            reason = f"No item has all that was stated, so the nearest ones count. {reason}"
        return Advice(
            action=best.action,
            target=best.target,
            value=best.value,
            reason=reason,
            alternatives=tuple(others),
            confidence=float(chances.max()),
            exact=appraisal.exact,
            upper=appraisal.upper,
            shelf=tuple(catalog.items[item].name for item in shelf),
        )

    def act(self, view: View) -> int:
        """The advised action, so that the advisor can be evaluated like any policy."""
        return self._solver.best_action(view)

    def _offers(self, view: View) -> tuple[list[int], Floats, float]:
        """The likeliest distinct offers, the chance that each combination is right, and that the shelf is."""
        catalog, (goals, belief) = self.catalog, posterior_of(view, self.population)
        chances, on_shelf = np.bincount(goals, belief, len(catalog.prior)).astype(np.float64), 0.0
        if view.rules != "v0":
            chances, on_shelf, _ = prospects_in([view], self.population)[0]
            goals = np.unique(lookalikes(catalog, sum(1 << a for a in view.indifferent_ids))[goals])
            goals = goals[goals != refused_in(view)]
        likeliest = goals[np.argsort(-chances[goals], kind="stable")[:_ITEMS_LISTED]]
        return list(map(catalog.offer, likeliest.tolist())), chances, on_shelf

    def _view(
        self,
        said: Mapping[str, object],
        answers: Mapping[str, object],
        corrected: Mapping[str, object],
        *,
        told: int,
        read_back: Sequence[str],
        warned: bool,
        refused: str | int | None,
    ) -> View:
        catalog, rules = self.catalog, self.population.rules
        if rules == "v0" and (corrected or read_back or warned or refused is not None):
            raise InputError('read-backs, corrections, warnings and refusals need rules="v1" or --rules v1')
        heard, unanswered = dict[str, Any](), []
        replaced = set(map(catalog.attribute_index, corrected))
        # A view keeps no trace of a corrected answer or of a second tell, but each used up patience.
        spent = len(replaced) + (0 if rules == "v0" else max(0, check_count("told", int(told or 0)) - 1))
        for name, replies in answers.items():
            listed = replies if isinstance(replies, list | tuple) else [replies]
            if catalog.attribute_index(name) in replaced:
                spent += max(0, len(listed) - 1)
                continue
            for reply in listed:
                if is_no_answer(catalog, name, reply):
                    unanswered.append(catalog.attribute_index(name))
                else:
                    heard.setdefault(name, []).append(self._value(name, reply))
        stated: dict[str, Any] = {
            name: self._value(name, one) for name, one in {**said, **corrected}.items() if one is not None
        }
        # Only an answer can be mistaken, so reading anything else back changes nothing.
        sure = {*stated, *(name for name, values in heard.items() if None in values)}
        certain = set(map(catalog.attribute_index, sure))
        named = [read_back] if isinstance(read_back, str) else read_back
        view = View.from_names(
            catalog,
            opening=stated,
            answers=heard,
            told=bool(told or corrected or read_back),
            read_back=[name for name in named if catalog.attribute_index(name) not in certain],
            max_turns=self._solver.max_turns,
            rules=rules,
            warned=warned,
            refused=refused,
        )
        for attribute in unanswered:
            view = view.after_turn(Turn(attribute, unsure=True))
        return replace(view, questions=view.questions + spent, turns=view.turns + spent)

    def _value(self, attribute: str, said: object) -> str | None:
        """A view takes None for "any"."""
        if self.population.rules != "v0" and is_indifferent(self.catalog, attribute, said):
            return None
        return find_value(self.catalog, attribute, said)


def _by_attribute(argument: str, given: Mapping[str, object] | None) -> Mapping[str, object]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f'{argument} must be a mapping such as {{"color": "red"}}, not {given!r:.80}')
    return given or {}


def _step(appraisal: Appraisal, action: int) -> Step:
    kind, target = name_action(appraisal.view.catalog, action)
    return Step(action=kind, target=target, value=appraisal.action_value(action))


def _reason(appraisal: Appraisal, best: Step, others: list[Step], chances: Floats, on_shelf: float) -> str:
    view, confidence = appraisal.view, chances.max()
    if best.action == "tell" and view.rules == "v0":
        return "Telling the plan costs only a turn, and a customer who cares is less satisfied without it."
    if best.action in ("ask", "tell"):
        ending = next(step for step in others if step.action in ("recommend", "hand_over"))
        now = "recommending" if ending.action == "recommend" else "handing over"
        gain = f"{best.action}ing gains {best.value - ending.value:.3f} over {now} now."
        basis = "After its cost, and with any later questions" if appraisal.exact else "By the lower bounds"
        return f"{_purpose(appraisal, confidence)} {basis}, {gain}"
    if best.action == "hand_over":
        sure = f"The shelf has a right item with a chance of {on_shelf:.0%} (one offer: {confidence:.0%})"
    else:
        sure = f"It is right with a chance of {chances[view.catalog.offered(appraisal.best_action)]:.0%}"
    asking = next((step for step in others if step.action == "ask"), None)
    if view.turns_left == 1:
        return f"{sure}, and this is the last turn."
    if view.warned or view.refused_index is not None:
        sign = "warning" if view.refused is None else "refusal"
        return f"{sure}. After a {sign}, any more talk makes them leave."
    if asking is None:
        return f"{sure}, and nothing is left to ask."
    if best.value - asking.value <= TIE:
        return f"{sure}, and no question would gain anything."
    found = "" if appraisal.exact else " found"
    return f"{sure}. The best question{found}, {asking.target}, would lose {best.value - asking.value:.3f}."


def _purpose(appraisal: Appraisal, confidence: float) -> str:
    """What the best action is for, where that is a question or a v1 tell."""
    view = appraisal.view
    if appraisal.best_action != view.tell():
        after = appraisal.expected_confidence[appraisal.best_action]
        return (
            f"The answer takes the chance of the right item from {confidence:.0%} to {after:.0%} on average."
        )
    unread = attribute_words(view.catalog, {*view.answer_ids} - {*view.read_back_ids})
    purposes = [f"Reading back {unread} lets them correct a mistake."] * bool(unread)
    return " ".join(purposes + ["A customer who cares wants to hear the plan."] * (not view.told))
