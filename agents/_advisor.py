"""What to do next in a real conversation, with no environment."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from garden_gym import Appraisal, InputError, Solver, View
from garden_gym._core import Kind, Turn, name_action, posterior_of
from garden_gym._io.shops import CatalogSource, PopulationSource, find_value, is_no_answer
from garden_gym._support import TIE

ADVISOR_LOOKAHEAD = 20_000

_ITEMS_LISTED = 3


@dataclass(frozen=True, kw_only=True)
class Step:
    """An action, the attribute or item that it names, and the satisfaction to expect from it."""

    action: Kind
    target: str | None
    value: float

    def __str__(self) -> str:
        return self.action if self.target is None else f"{self.action} {self.target}"


@dataclass(frozen=True, kw_only=True)
class Advice(Step):
    """The best step, why, and the other useful steps from the best down.

    Unless `exact`, values are lower bounds, and no step is worth more than `upper`. `confidence` is
    the chance that the likeliest item is right.
    """

    reason: str
    alternatives: tuple[Step, ...]
    confidence: float
    exact: bool
    upper: float

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `garden-gym advise --json` prints it."""
        return asdict(self) | {"alternatives": [asdict(step) for step in self.alternatives]}


class Advisor:
    """Plans from whatever a customer has said, spending up to `lookahead` nodes on each new situation."""

    pure: ClassVar[bool] = True

    def __init__(
        self,
        catalog: CatalogSource = "garden",
        population: PopulationSource = "realistic",
        *,
        max_turns: int | None = None,
        lookahead: int = ADVISOR_LOOKAHEAD,
    ) -> None:
        self._solver = Solver(catalog, population, max_turns=max_turns, budget=0, lookahead=lookahead)
        self.catalog, self.population = self._solver.catalog, self._solver.population

    def advise(
        self,
        said: Mapping[str, object] | None = None,
        *,
        answers: Mapping[str, object] | None = None,
        told: bool = False,
    ) -> Advice:
        """The next step.

        `said` is what the customer said unprompted, which is trusted. `answers` are replies to
        questions, which may be wrong. An attribute that was asked twice has a list, and one that they
        did not know has None, and is not asked again. `told` says whether they have heard the plan.
        """
        catalog = self.catalog
        view = self._view(_by_attribute("said", said), _by_attribute("answers", answers), told)
        appraisal = self._solver.appraise(view)
        goals, chances = posterior_of(view, self.population)
        likeliest = catalog.first_item[goals[np.argsort(-chances, kind="stable")[:_ITEMS_LISTED]]]
        mask = view.action_mask()
        useful = [
            action for action in catalog.actions.demands if mask[action] and action not in view.unanswered
        ]
        useful += [view.recommend(item) for item in likeliest.tolist()]
        best = _step(appraisal, appraisal.best_action)
        others = [_step(appraisal, action) for action in useful if action != appraisal.best_action]
        others.sort(key=lambda step: -step.value)
        reason = _reason(appraisal, best, others, float(chances.max()))
        if best.action == "tell":
            reason += f" Then {view.action_name(self._solver.best_action(view.after(view.tell())))}."
        if not set(view.stated_ids) <= set(catalog.combinations[goals[0]].tolist()):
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
        )

    def act(self, view: View) -> int:
        """The advised action, so that the advisor can be evaluated like any policy."""
        return self._solver.best_action(view)

    def _view(self, said: Mapping[str, object], answers: Mapping[str, object], told: bool) -> View:
        catalog, heard, unanswered = self.catalog, dict[str, list[str]](), []
        for name, replies in answers.items():
            for reply in replies if isinstance(replies, list | tuple) else [replies]:
                if is_no_answer(catalog, name, reply):
                    unanswered.append(catalog.attribute_index(name))
                else:
                    heard.setdefault(name, []).append(find_value(catalog, name, reply))
        opening = {name: find_value(catalog, name, one) for name, one in said.items() if one is not None}
        view = View.from_names(
            catalog, opening=opening, answers=heard, told=bool(told), max_turns=self._solver.max_turns
        )
        for attribute in unanswered:
            view = view.after_turn(Turn(attribute, unsure=True))
        return view


def _by_attribute(argument: str, given: Mapping[str, object] | None) -> Mapping[str, object]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f'{argument} must be a mapping such as {{"color": "red"}}, not {given!r:.80}')
    return given or {}


def _step(appraisal: Appraisal, action: int) -> Step:
    kind, target = name_action(appraisal.view.catalog, action)
    return Step(action=kind, target=target, value=appraisal.action_value(action))


def _reason(appraisal: Appraisal, best: Step, others: list[Step], confidence: float) -> str:
    if best.action == "tell":
        return "Telling the plan costs only a turn, and a customer who cares is less satisfied without it."
    if best.action == "ask":
        stopping = next(step for step in others if step.action == "recommend")
        after = appraisal.expected_confidence[appraisal.best_action]
        return (
            f"The answer takes the chance of the right item from {confidence:.0%} to {after:.0%} on average. "
            f"After its cost, and with any later questions, asking gains {best.value - stopping.value:.3f} "
            "over recommending now."
        )
    sure = f"It is right with a chance of {confidence:.0%}"
    asking = next((step for step in others if step.action == "ask"), None)
    if appraisal.view.turns_left == 1:
        return f"{sure}, and this is the last turn."
    if asking is None:
        return f"{sure}, and nothing is left to ask."
    if best.value - asking.value <= TIE:
        return f"{sure}, and no question would gain anything."
    found = "" if appraisal.exact else " found"
    return f"{sure}. The best question{found}, {asking.target}, would lose {best.value - asking.value:.3f}."
