"""Counts what the customers of a `garden-gym simulate` log did, against their goal cards.

usage: python tests/benchmarks/model_customer.py LOG
"""

import sys
from collections import defaultdict

from garden_gym import read_log
from garden_gym._core import Goal, card_of, open_indices
from garden_gym.experiments._statistics import share_interval


def conduct_of(dialogues):
    """How often each thing happened, and how often it could have."""
    seen = defaultdict(list)
    for dialogue in dialogues:
        for name, happened in cases_in(dialogue):
            seen[name].append(happened)
    return {name: (sum(own), len(own)) for name, own in sorted(seen.items())}


def cases_in(dialogue):
    catalog, card, is_v1 = dialogue.catalog, card_of(dialogue), dialogue.rules != "v0"
    goal = Goal(dialogue.goal, dialogue.indifferent_ids)
    minded = {a for a, value in enumerate(card) if not catalog.is_any(value)}
    yield from (("opening: names a wish", card[a] in dialogue.opening_ids) for a in minded)
    for view, turn in zip(dialogue.views(), dialogue.turns, strict=False):
        kind, item, answer = catalog.actions.kind(turn.action), catalog.actions.item(turn.action), turn.answer
        if is_v1 and kind in ("ask", "tell") and view.turns_left == 1:
            continue  # The turn limit ends it, so the model was not asked.
        if kind == "ask" or (kind == "tell" and is_v1):
            left = turn.left or (kind == "ask" and answer is None and not turn.unsure)
            yield "demand: leaves", left
            if left:
                continue
            yield from [("demand: warns", turn.warned)] * is_v1
        if kind == "ask":
            yield "question: doesn't know", turn.unsure
            if answer is not None and set(open_indices(view)) - {turn.action}:
                yield "question: adds a wish", turn.volunteered is not None
            if answer is not None and turn.action in minded:
                yield "question: says any, despite a wish", catalog.is_any(answer)
                yield from [("question: names a wrong value", answer not in card)] * (
                    not catalog.is_any(answer)
                )
        elif kind == "tell" and is_v1:
            for value in set(view.answer_ids) - {*view.read_back_ids, *card}:
                if (attribute := catalog.about(value)) in minded:
                    yield "wrong read-back: corrects it", card[attribute] in turn.corrected
        elif turn.refused or "picked" in dialogue.details:
            picked = None if turn.refused else dialogue.details["picked"]
            right = [catalog.items[i].name for i in turn.shelf or [item] if goal.suits(catalog, i)]
            if right:
                yield f"right {'shelf' if turn.shelf else 'offer'}: takes the item", picked in right
            elif not turn.shelf:
                yield "wrong offer: takes it", picked is not None
                yield "wrong offer: asks for another", turn.refused


if __name__ == "__main__":
    for name, (times, cases) in conduct_of(read_log(sys.argv[1]).dialogues).items():
        low, high = share_interval(times / cases, cases)
        print(f"{name:36} {times:4} of {cases:4} {times / cases:5.0%} ({low:.0%} to {high:.0%})")
