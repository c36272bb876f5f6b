"""Check that your agent keeps the contract of a policy.

examples:
  garden-gym check --agent my_agent.py:MyAgent
"""

from __future__ import annotations

import argparse
from typing import Any

from garden_gym import AgentError

from ..._evaluate import check_policy
from ..._output import stamp
from ..arguments import AGENT_HELP, add_seed_argument, add_shop_arguments, load_shop
from ..terminal import say, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--agent", action="append", required=True, metavar="SPEC", help=f"{AGENT_HELP}; repeatable"
    )
    parser.add_argument(
        "--episodes", type=int, default=300, metavar="N", help="dialogues to try (default: 300)"
    )
    add_seed_argument(parser)
    add_shop_arguments(parser)


def run(args: argparse.Namespace) -> dict[str, Any]:
    shop = load_shop(args)
    results, errors = [], []
    for spec in args.agent:
        try:
            advice = check_policy(spec, episodes=args.episodes, seed=args.seed, **shop._asdict())
        except AgentError as error:
            warn(f"garden-gym: error: {error}")
            errors.append(str(error))
            continue
        say(f"{spec} passes.", "bold")
        for line in advice:
            say(f"  {line}")
        results.append({"agent": spec, "advice": advice})
    return stamp(shop.catalog, shop.population, args.seed) | {
        "max_turns": shop.max_turns,
        "results": results,
        "errors": errors,
    }
