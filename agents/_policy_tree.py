"""A policy as a JSON tree of names, which any application can follow."""

from __future__ import annotations

import heapq
import itertools
import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from garden_gym import Catalog, InputError, Solver, View, __version__, load_catalog
from garden_gym._core import name_action, posterior_of, turn_limit
from garden_gym._io.shops import CatalogSource
from garden_gym._solver import tree_of
from garden_gym._support import StrPath, check_count, check_version, read_text

Node = dict[str, Any]

POLICY_FORMAT = "garden-gym-policy"
POLICY_VERSION = 1
DEFAULT_MAX_NODES = 5_000

_MAX_DEPTH = 100  # JSON readers refuse deep nesting.


def policy_tree(
    solver: Solver,
    *,
    max_nodes: int = DEFAULT_MAX_NODES,
    progress: Callable[[str, int, int], None] | None = None,
) -> dict[str, Any]:
    """The solver's policy as plain data: its likeliest `max_nodes` decisions, nested by reply.

    `coverage` is the share of dialogues that stay inside the tree. A branch that was cut has no `next`.
    """
    check_count("max_nodes", max_nodes, 1, 200_000)
    catalog, population = solver.catalog, solver.population
    tree = tree_of(catalog, population, solver.max_turns)
    waiting: list[tuple[float, int, View, Node]] = []
    order = itertools.count()

    def branch(view: View, chance: float, fields: Node) -> Node:
        fields["next"] = None
        heapq.heappush(waiting, (-chance, next(order), view, fields))
        return fields

    openings = [
        branch(view, chance, {"said": view.opening, "chance": chance})
        for view, chance in tree.openings().items()
    ]
    nodes, cut = 0, 0.0
    while waiting and nodes < max_nodes:
        priority, _, view, slot = heapq.heappop(waiting)
        if view.turns >= _MAX_DEPTH:
            cut -= priority
            continue
        action, nodes = solver.best_action(view), nodes + 1
        kind, target = name_action(catalog, action)
        node = slot["next"] = {"action": kind}
        if kind == "recommend":
            confidence = float(posterior_of(view, population).chances.max())
            node.update(item=target, index=catalog.actions.item(action), confidence=confidence)
        elif kind == "tell":
            branch(view.after(action), -priority, node)
        else:
            node.update(attribute=target, replies=[])
            for outcome in tree.outcomes(view, action):
                if outcome.following is not None:
                    _, answer, added, *_ = outcome.turn
                    assert answer is not None
                    volunteered = catalog.named([] if added is None else [added])
                    reply = {
                        "answer": catalog.value_names[answer],
                        "volunteered": volunteered,
                        "chance": outcome.luck,
                    }
                    node["replies"].append(
                        branch(outcome.following, -priority * tree.chance(view, outcome), reply)
                    )
        if progress is not None:
            progress("planning", nodes, min(max_nodes, nodes + len(waiting)))
    return {
        "format": POLICY_FORMAT,
        "version": POLICY_VERSION,
        "package_version": __version__,
        "catalog": {
            "name": catalog.name,
            "fingerprint": catalog.fingerprint,
            "attributes": catalog.attributes,
        },
        "population": population.to_dict() | {"fingerprint": population.fingerprint},
        "max_turns": solver.max_turns,
        "exact": solver.exact,
        "optimum_bounds": solver.bounds,
        "nodes": nodes,
        "coverage": max(0.0, 1 - cut + sum(priority for priority, *_ in waiting)),
        "openings": openings,
    }


class TreePolicy:
    """Follows an exported tree by its names. Off the tree it recommends the likeliest item."""

    pure: ClassVar[bool] = True

    def __init__(
        self, path: StrPath, *, catalog: CatalogSource = "garden", max_turns: int | None = None
    ) -> None:
        shop = load_catalog(catalog)
        limit = turn_limit(shop, max_turns)
        self._actions: dict[View, int] = {}
        try:
            data = json.loads(read_text(path))
            _check_header(data, shop, limit)
            self._noise = float(data["population"]["noise"])
            for opening in data["openings"]:
                if _on_sale(shop, opening["said"]):
                    view = View.from_names(shop, opening=opening["said"], max_turns=limit)
                    self._learn(view, opening["next"])
        except InputError as error:
            raise InputError(f"cannot use the policy {path}: {error}") from error
        except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{path} is not a policy from garden-gym advise --export ({error!r:.120})"
            ) from error

    def act(self, view: View) -> int:
        """The tree's action."""
        if view in self._actions:
            return self._actions[view]
        return view.catalog.offer(posterior_of(view, self._noise).likeliest())

    def _learn(self, view: View, node: Node | None) -> None:
        if node is None:
            return
        if node["action"] == "recommend":
            # The index tells apart items that share a name.
            index, items = node["index"], view.catalog.items
            in_place = 0 <= index < len(items) and items[index].name == node["item"]
            self._actions[view] = view.recommend(index if in_place else str(node["item"]))
        elif node["action"] == "tell":
            self._actions[view] = view.tell()
            self._learn(view.after(view.tell()), node["next"])
        else:
            action = self._actions[view] = view.ask(node["attribute"])
            for reply in node["replies"]:
                if not _on_sale(view.catalog, {node["attribute"]: reply["answer"], **reply["volunteered"]}):
                    continue
                answer = view.catalog.value_id(node["attribute"], reply["answer"])
                added = [view.catalog.value_id(*pair) for pair in reply["volunteered"].items()]
                self._learn(view.after(action, answer, *added), reply["next"])


def _on_sale(catalog: Catalog, said: Mapping[str, str]) -> bool:
    """Whether the catalog still has these values."""
    return all(value in catalog.values[catalog.attribute_index(name)] for name, value in said.items())


def _check_header(data: Node, catalog: Catalog, max_turns: int) -> None:
    if data["format"] != POLICY_FORMAT:
        raise InputError(f"its format is {data['format']!r:.80}, not {POLICY_FORMAT!r}")
    check_version(data["version"], POLICY_VERSION, "it")
    if tuple(data["catalog"]["attributes"]) != catalog.attributes:
        made_for = f"{data['catalog']['name']} by {','.join(data['catalog']['attributes'])}"
        raise InputError(
            f"it was made for another catalog ({made_for}): name the same --catalog and --attributes"
        )
    if data["max_turns"] != max_turns:
        raise InputError(f"it was made for --max-turns {data['max_turns']}")
