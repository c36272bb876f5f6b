"""A person at the terminal is the customer of an agent."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from garden_gym import Dialogue, Turn, View
from garden_gym._core import GOODBYE_IMPATIENT, Caller, Goal, shelf_items
from garden_gym._support import check_number

from .play_replies import read_answer, read_corrections, read_pick, read_refusal
from .terminal import prompt, say


def brief_customer(agent: str, rules: str) -> None:
    """Say how the game is played."""
    say(f"You are the customer of the agent {agent}. Answer as you like.")
    say('After a comma you can add one more wish ("red, big"). Type leave to walk out, or quit to stop.')
    if rules != "v0":
        say('Answer any if you don\'t mind. End with hurry ("red, hurry") to warn that you will say no more.')


def visit_shop(caller: Caller, dialogue: Dialogue, shelf: int, keep: Callable[[Dialogue], None]) -> None:
    """Play a dialogue that has its opening and goal. `keep` gets it even if the rating never comes."""
    say(f"You have in mind: {describe_goal(dialogue)}.", "bold")
    say(f"You: {dialogue.exchanges()[0][1]}")
    dialogue = replace(dialogue, agent=caller.name, courteous=caller.courteous)
    caller.notify("reset")
    while not dialogue.finished:
        dialogue = _take_turn(caller, dialogue, shelf)
    try:
        if dialogue.handed_over:
            dialogue = _browse(dialogue)
        elif dialogue.left and not dialogue.lost_patience and dialogue.rules == "v0":
            say("The agent is out of turns, so you leave.")
        dialogue = replace(dialogue, rating=_read_rating())
        dialogue = replace(dialogue, comment=prompt("Comment (Enter to skip)"))
    finally:
        keep(dialogue)


def describe_goal(dialogue: Dialogue) -> str:
    """Such as "category fruit, any color, size big"."""
    loose = [dialogue.catalog.attributes[a] for a in dialogue.indifferent_ids]
    wishes = (dialogue.wanted or {}).items()
    return ", ".join(f"any {name}" if name in loose else f"{name} {value}" for name, value in wishes)


def _take_turn(caller: Caller, dialogue: Dialogue, shelf: int) -> Dialogue:
    view, actions = dialogue.views()[-1], dialogue.catalog.actions
    action = caller.act(view, lambda _: dialogue)
    turn = Turn(action, shelf=shelf_items(view, shelf) if action == actions.hand_over else ())
    say(f"Agent: {_after(dialogue, turn).exchanges()[-1][0]}", "cyan")
    if action in actions.demands:
        turn = _meet_demand(view, action)
    elif (item := actions.item(action)) is not None:
        right = _judge(dialogue, item)
        if view.rules != "v0" and not right and view.refused is None and view.turns_left > 1:
            turn = Turn(action, refused=read_refusal())
        if not turn.refused:
            return replace(_after(dialogue, turn), confidence=caller.confidence(view, lambda _: dialogue))
    dialogue = _after(dialogue, turn)
    if view.rules == "v0":
        if dialogue.lost_patience:
            say(f"You: {GOODBYE_IMPATIENT}")
    elif words := dialogue.exchanges()[-1][1]:
        say(f"You: {words}")
    return dialogue


def _meet_demand(view: View, action: int) -> Turn:
    if view.rules == "v0":
        return Turn(action) if action == view.tell() else read_answer(view, action)
    if view.warned or view.refused is not None or view.turns_left == 1:
        return Turn(action, left=True)
    return read_corrections(view) if action == view.tell() else read_answer(view, action)


def _browse(dialogue: Dialogue) -> Dialogue:
    shelf = dialogue.turns[-1].shelf
    items = [dialogue.catalog.items[index] for index in shelf]
    for number, item in enumerate(items, 1):
        say(f"  {number}. {item.name} ({', '.join(item.values)})")
    place = read_pick([item.name for item in items]) if items else None
    if place is not None:
        _judge(dialogue, shelf[place])
    return replace(dialogue, details={"picked": None if place is None else items[place].name})


def _judge(dialogue: Dialogue, item: int) -> bool:
    """Say whether an item is right."""
    assert dialogue.goal is not None
    right = Goal(dialogue.goal, dialogue.indifferent_ids).suits(dialogue.catalog, item)
    values = ", ".join(dialogue.catalog.items[item].values)
    say(f"That is {values}: {'just' if right else 'not'} what you had in mind.")
    return right


def _after(dialogue: Dialogue, turn: Turn) -> Dialogue:
    return replace(dialogue, turns=(*dialogue.turns, turn))


def _read_rating() -> float | None:
    while text := prompt("Rating from -1 (awful) through 0 (no help) to 1 (just right), or Enter to skip"):
        try:
            return check_number("rating", float(text.replace(",", ".")), -1, 1)
        except ValueError:
            say("Type a number from -1 to 1, such as 0.7.")
    return None
