"""Print dialogues with each turn's regret and the better action.

examples:
  garden-gym explain --rules v1 --agent ask-all
  garden-gym explain --agent my_agent.py:MyAgent --episodes 200 --worst 3
  garden-gym explain --from-log dialogues.jsonl --worst 5
"""

from __future__ import annotations

import argparse
from typing import Any

from garden_gym import Dialogue
from garden_gym._core import ANY, Caller
from garden_gym._solver import shared_solver
from garden_gym._support import check_count

from ..._evaluate import Player, TurnRegret, describe_outcome, explain, regret_against
from ..._exam import explained_record
from ..._logs import assumed_population, assumption_notes, log_notes
from ..._shop import Shop
from ..arguments import AGENT_HELP, Parser, load_log_argument, load_shop, refuse_with_log
from ..terminal import progress_bar, say, warn_of

_MAX_EXPLAINED = 100_000


def add_arguments(parser: Parser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--agent", action="append", metavar="SPEC", help=f"{AGENT_HELP}; repeatable (default: voi)"
    )
    source.add_argument("--from-log", metavar="FILE", help="explain a log or a table of events instead")
    parser.add_count("--episodes", "how many dialogues (default: 3, or more with --worst)")
    parser.add_count("--worst", "show only the N with the most regret")
    parser.add_shop(budget=True, log=True)


def run(args: argparse.Namespace) -> dict[str, Any]:
    worst = None if args.worst is None else check_count("--worst", args.worst, 1)
    default = 3 if worst is None else _MAX_EXPLAINED if args.from_log else max(200, worst)
    episodes = check_count(
        "--episodes", default if args.episodes is None else args.episodes, 1, _MAX_EXPLAINED
    )
    if args.from_log:
        refuse_with_log(args, "--max-turns")
        log = load_log_argument(args, args.from_log)
        dialogues = list(log.dialogues[:episodes])
        shop = Shop(log.catalog, assumed_population(log, args.population), dialogues[0].max_turns)
        notes = log_notes(log) + assumption_notes(log, shop.population)
        title = f"{args.from_log}, against the best policy for {shop.population.name} customers"
        title += ", v1 rules" * (log.rules == "v1")
    else:
        shop = load_shop(args)
        notes, title = [], shop.describe()
        dialogues = [d for spec in args.agent or ["voi"] for d in _play(spec, shop, episodes, args)]

    explained: list[tuple[Dialogue, list[TurnRegret]]] = []
    with progress_bar() as progress:
        for dialogue in dialogues:
            progress("explaining", len(explained), len(dialogues))
            solver = shared_solver(shop.catalog, shop.population, dialogue.max_turns, args.budget)
            explained.append((dialogue, explain(dialogue, population=solver)))
    if worst is not None:
        explained = sorted(explained, key=lambda pair: -_total(pair[1]))[:worst]

    say(title, "bold")
    exact = all(turn.exact for _, turns in explained for turn in turns)
    if not exact:
        say("This shop is beyond the solver's budget: regret is measured against a lookahead's values.")
    for dialogue, turns in explained:
        _show(dialogue, turns)
    warn_of(notes)
    return shop.stamp(args.seed) | {
        "max_turns": shop.max_turns,
        "notes": notes,
        "regret_against": regret_against(exact, shop.population.rules),
        "dialogues": [explained_record(*pair) for pair in explained],
    }


def _play(spec: str, shop: Shop, episodes: int, args: argparse.Namespace) -> list[Dialogue]:
    player = Player(Caller(shop.policy(spec, args.budget), spec))
    dialogues = list[Dialogue]()
    with progress_bar() as progress:
        progress(f"playing {spec}", 0, episodes)
        for dialogue, _ in player.run(shop.env(), episodes, args.seed):
            dialogues.append(dialogue)
            progress(f"playing {spec}", len(dialogues), episodes)
    return dialogues


def _total(turns: list[TurnRegret]) -> float:
    return sum(turn.regret for turn in turns)


def _show(dialogue: Dialogue, turns: list[TurnRegret]) -> None:
    say()
    name = f" ({dialogue.details['id']})" if "id" in dialogue.details else ""
    say(f"{dialogue.agent or 'Agent'}, episode {dialogue.episode}{name}: regret {_total(turns):.2f}", "bold")
    (_, opening), *exchanges = dialogue.exchanges()
    say(f"  Customer: {opening}")
    for (words, reply), turn in zip(exchanges, turns, strict=True):
        say(f"  Agent: {words}")
        say(f"      [{turn.verdict}]", "yellow" if turn.regret > 1e-9 else "green")
        if reply:
            say(f"  Customer: {reply}")
    if dialogue.wanted is not None:
        wishes = [
            f"any {name}" if value == ANY else f"{name} {value}" for name, value in dialogue.wanted.items()
        ]
        say(f"  They wanted: {', '.join(wishes)}.", "dim")
    if dialogue.outcome is not None:
        say(f"  {describe_outcome(dialogue.outcome, dialogue.rules)}")
