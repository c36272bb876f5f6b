"""A conversation as a dialogue of a log."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from garden_gym import Dialogue, Turn
from garden_gym._core import RulesName
from garden_gym._io.shops import is_no_answer

from .conversation import Conversation
from .inventory import Inventory
from .wishes import read_wish


def dialogue_of(
    conversation: Conversation, inventory: Inventory, rules: RulesName, max_turns: int, rating: float | None
) -> Dialogue:
    """What no log can say, such as a bound, counts as no word, and is kept as it was typed in the details."""
    catalog, v1, turns = inventory.catalog, rules != "v0", list[Turn]()
    details, beyond, stated = dict[str, object](), list[object](), dict[int, int | None]()

    def ids(said: Mapping[str, Any], turn: int | None, *, statements: bool = True) -> list[int]:
        found = []
        for name, word in said.items():
            if not is_no_answer(catalog, name, word):
                attribute, wish = (
                    catalog.attribute_index(name),
                    read_wish(inventory, name, word, strict=False),
                )
                value = catalog.any_id(attribute) if v1 and wish.within is None else None
                value = value if wish.value is None else catalog.value_id(name, wish.value)
                if value is None:
                    beyond.append({"turn": turn, "attribute": catalog.attributes[attribute], "said": word})
                else:
                    found.append(value)
                if statements and v1 and turn is not None and stated.get(attribute, value) != value:
                    details.setdefault("changed_mind", turn)
                stated.update({attribute: value} if statements else {})
        return found

    opening = tuple(sorted(ids(conversation._said, None)))
    for move in conversation._turns:
        reply, kind, at = move.get("reply", {}), move["action"], len(turns)
        added, silent = ids(reply.get("said", {}), at), "reply" not in move
        signs = {"warned": reply.get("warned", False), "left": silent}
        if kind == "ask":
            asked = catalog.attribute_index(move["attribute"])
            given = [value for value in added if catalog.about(value) == asked]
            answer = next(
                iter(given or ids({move["attribute"]: reply.get("answer")}, at, statements=False)), None
            )
            first, *more = [value for value in added if value not in given] or [None]
            turn = Turn(asked, answer, first, unsure=answer is None and not silent, corrected=more, **signs)
        elif kind == "tell":
            turn = Turn(catalog.actions.tell, corrected=added, **signs)
        else:
            items = [inventory.by_key[sku][0] for sku in move["items"] if sku in inventory.by_key]
            if not items:  # They have left the catalog since.
                break
            refused = (
                v1 and "chose" not in reply and (reply.get("refused") or move is not conversation._turns[-1])
            )
            action = (
                catalog.actions.hand_over
                if kind == "hand_over" and v1
                else catalog.actions.recommendations[items[0]]
            )
            turn = Turn(action, corrected=added, refused=refused, shelf=items * (kind == "hand_over"))
            if not refused:
                details |= {"right": "chose" in reply} | {key: reply[key] for key in reply.keys() & {"chose"}}
        turns.append(turn if v1 else Turn(*turn))
        if "right" in details:
            break
    return Dialogue(
        catalog=catalog,
        max_turns=max(max_turns, len(turns) + 1),
        opening_ids=opening,
        turns=tuple(turns),
        rating=rating,
        agent="advisor",
        details=details | ({"wishes": beyond} if beyond else {}),
        rules=rules,
    )
