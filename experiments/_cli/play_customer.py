"""A person at the terminal is the customer of an agent."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from garden_gym import Catalog, Dialogue, InputError, Turn, View
from garden_gym._core import GOODBYE_IMPATIENT, Caller, open_indices, word_on
from garden_gym._io.shops import find_value
from garden_gym._io.tables import listed
from garden_gym._support import check_number

from .terminal import prompt, say


def brief_customer(agent: str) -> None:
    """Say how the game is played."""
    say(f"You are the customer of the agent {agent}. Answer as you like.")
    say('After a comma you can add one more wish ("red, big"). Type leave to walk out, or quit to stop.')


def visit_shop(caller: Caller, start: Dialogue, goal: int, keep: Callable[[Dialogue], None]) -> None:
    """Play one dialogue from its opening. Once it is over, `keep` gets it even if the rating never comes."""
    catalog = start.catalog
    wanted = catalog.items[catalog.first_item[goal]]
    wishes = ", ".join(
        f"{name} {value}" for name, value in zip(catalog.attributes, wanted.values, strict=True)
    )
    say(f"You have in mind: {wishes}.", "bold")
    say(f"You: {start.exchanges()[0][1]}")
    dialogue = replace(start, goal=goal, agent=caller.name, courteous=caller.courteous)
    caller.notify("reset")
    while not dialogue.finished:
        dialogue = _take_turn(caller, dialogue)
    try:
        if dialogue.recommended is not None:
            right = catalog.combination_of[dialogue.recommended] == goal
            offered = ", ".join(catalog.items[dialogue.recommended].values)
            say(f"That is {offered}: {'just' if right else 'not'} what you had in mind.")
        elif not dialogue.lost_patience:
            say("The agent is out of turns, so you leave.")
        dialogue = replace(dialogue, rating=_read_rating())
        dialogue = replace(dialogue, comment=prompt("Comment (Enter to skip)"))
    finally:
        keep(dialogue)


def _take_turn(caller: Caller, dialogue: Dialogue) -> Dialogue:
    view, actions = dialogue.views()[-1], dialogue.catalog.actions
    action = caller.act(view, lambda _: dialogue)
    spoken = replace(dialogue, turns=(*dialogue.turns, Turn(action)))
    say(f"Agent: {spoken.exchanges()[-1][0]}", "cyan")
    if action in actions.recommendations:
        return replace(spoken, confidence=caller.confidence(view, lambda _: dialogue))
    return (
        spoken
        if action == actions.tell
        else replace(dialogue, turns=(*dialogue.turns, _read_reply(view, action)))
    )


def _read_reply(view: View, attribute: int) -> Turn:
    catalog = view.catalog
    stated = word_on(view, attribute)
    choices = catalog.values[attribute] if stated is None else [catalog.value_names[stated]]
    addable = [a for a in open_indices(view) if a != attribute and stated is None]
    while True:
        text = prompt(f"You [{listed(choices, 12)}]")
        answer, added = _split_reply(catalog, attribute, addable, text)
        if answer is not None and stated in (None, answer):
            return Turn(attribute, answer, added)
        if text.lower() in ("leave", "bye", "goodbye"):
            say(f"You: {GOODBYE_IMPATIENT}")
            return Turn(attribute)
        more = f" After a comma you can add {listed([catalog.attributes[a] for a in addable])}." * bool(
            addable
        )
        say(f"Type one of the values shown, or leave.{more}")


def _split_reply(
    catalog: Catalog, attribute: int, addable: list[int], text: str
) -> tuple[int | None, int | None]:
    """The answer and the added wish, which is `value` or `attribute=value`. No answer means unreadable."""
    if (whole := _value_id(catalog, attribute, text)) is not None:
        return whole, None
    answer, _, wish = text.rpartition(",")
    name, _, value = wish.rpartition("=")
    named = [a for a in addable if name.strip().casefold() in ("", catalog.attributes[a].casefold())]
    added = [found for a in named if (found := _value_id(catalog, a, value)) is not None]
    return (_value_id(catalog, attribute, answer), added[0]) if len(added) == 1 else (None, None)


def _value_id(catalog: Catalog, attribute: int, text: str) -> int | None:
    name = catalog.attributes[attribute]
    with suppress(InputError):
        return catalog.value_id(name, find_value(catalog, name, text.strip())) if text.strip() else None
    return None


def _read_rating() -> float | None:
    while text := prompt("Rating from -1 (awful) through 0 (no help) to 1 (just right), or Enter to skip"):
        try:
            return check_number("rating", float(text.replace(",", ".")), -1, 1)
        except ValueError:
            say("Type a number from -1 to 1, such as 0.7.")
    return None
