"""The reply of a model that gives chances: drawn among whole replies, a few at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from garden_gym._core import card_of, open_indices

from .moves import TALKING, Move, Prompt

_MOST_VALUES = 6

_PHRASES = (
    'Say things like "I want ...", "The ... should be ...", "I don\'t know.", "All right.", '
    '"That is too many questions. Goodbye."'
)
_PHRASES_V1 = (
    ', "I don\'t mind the ...", "Sorry, my mistake: ...", "I have to go soon.", "Yes, I\'ll take ...", '
    '"No, that is not it. Do you have anything else?", "No, thanks. Goodbye."'
)


def phrase_book(rules: str) -> str:
    """Shows the model the shop's English, so that no reply is unlikely for its wording alone."""
    return f'{_PHRASES}{_PHRASES_V1 * (rules != "v0")} You can add "By the way, ..."'


def choose_move(
    prompt: Prompt, chances: Callable[[list[str]], Sequence[float]], generator: np.random.Generator
) -> Move:
    """First the act, then one addition after another, until the model prefers its reply as it is."""

    def draw(moves: Sequence[Move]) -> Move:
        by_words = {prompt.words(move): move for move in reversed(moves)}
        weights = np.array(chances(list(by_words)) if len(by_words) > 1 else [1], dtype=np.float64)
        return list(by_words.values())[generator.choice(len(weights), p=weights / weights.sum())]

    move = draw([move for act in prompt.acts for move in _starts(prompt, act, generator)])
    while (longer := draw([move, *_additions(prompt, move)])) != move:
        move = longer
    return move


def _starts(prompt: Prompt, act: str, generator: np.random.Generator) -> list[Move]:
    dialogue, catalog = prompt.dialogue, prompt.dialogue.catalog
    if act == "take":
        return [Move(act, item=item) for item in prompt.items]
    if act == "correct":
        return [Move(act, (value,)) for value in _corrections(prompt)]
    if act != "answer":
        return [Move(act)]
    assert prompt.turn is not None and prompt.turn.action is not None
    asked = prompt.turn.action
    wanted = card_of(dialogue)[asked]
    own = catalog.offsets[asked] + generator.permutation(catalog.sizes[asked])
    values = sorted(own.tolist(), key=lambda value: value != wanted)[:_MOST_VALUES]
    return [Move(act, (value,)) for value in values + [catalog.any_id(asked)] * (dialogue.rules != "v0")]


def _corrections(prompt: Prompt) -> list[int]:
    """The card's word on each answer that differs from it."""
    card, about = card_of(prompt.dialogue), prompt.dialogue.catalog.about
    return [card[about(value)] for value in prompt.dialogue.views()[-1].answer_ids if value not in card]


def _additions(prompt: Prompt, move: Move) -> list[Move]:
    """Only what is on the card can be brought up: the rules take statements to be true."""
    dialogue, card = prompt.dialogue, card_of(prompt.dialogue)
    if move.hurry or move.act not in ("open", *TALKING):
        return []
    if prompt.kind == "tell":
        values = [value for value in _corrections(prompt) if move.wishes and value not in move.wishes]
    else:
        values = [card[attribute] for attribute in open_indices(prompt.after(move).views()[-1])]
    warning = [move._replace(hurry=True)] * (move.act in TALKING and dialogue.rules != "v0")
    return [move._replace(wishes=(*move.wishes, value)) for value in values] + warning
