"""Write optimal dialogues as chat-format JSON Lines, for fine-tuning.

examples:
  garden-gym export --rules v1 --out optimal.jsonl
  garden-gym export --out optimal-tools.jsonl --tools --episodes 5000
"""

from __future__ import annotations

import argparse
import json
from typing import Any

from garden_gym._io.tables import counted
from garden_gym._solver import shared_solver
from garden_gym._support import atomic_path

from ..._output import check_output
from ..._teach import optimal_chats
from ..arguments import Parser, flags, load_shop
from ..terminal import progress_bar, say, warn


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--out", required=True, metavar="FILE", help="the JSON Lines file to write")
    parser.add_overwrite("--out")
    parser.add_count("--episodes", "dialogues", 1_000)
    parser.add_argument("--tools", action="store_true", help="write the actions as tool calls")
    parser.add_argument(
        "--seed", type=int, default=1, metavar="N", help="default: 1, so the customers are not the exam's"
    )
    parser.add_shop(seed=False, budget=True)


def run(args: argparse.Namespace) -> dict[str, Any]:
    check_output(args.out, args.catalog, args.population, overwrite=args.overwrite)
    shop = load_shop(args)
    chats = optimal_chats(**shop._asdict(), **flags(args, "episodes", "seed", "tools", "budget"))
    with (
        progress_bar() as progress,
        atomic_path(args.out) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        for done, chat in enumerate(chats):
            progress("exporting", done, args.episodes)
            file.write(json.dumps(chat, ensure_ascii=False) + "\n")
    exact = shared_solver(*shop, args.budget).exact
    if not exact:
        warn("This shop is beyond the solver's budget: the actions come from a lookahead and may fall short.")
    say(f"Wrote {counted(args.episodes, 'dialogue')} in {shop.describe()} to {args.out}.")
    written = flags(args, "episodes", "tools") | {"exact": exact}
    return shop.stamp(args.seed) | {"out": args.out, "max_turns": shop.max_turns} | written
