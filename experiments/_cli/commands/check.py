"""Check that your agent keeps the contract of a policy.

examples:
  garden-gym check --rules v1 --agent my_agent.py:MyAgent
"""

from __future__ import annotations

import argparse
from typing import Any

from garden_gym import AgentError

from ..._evaluate import check_policy
from ..arguments import Parser, load_shop
from ..terminal import say, warn


def add_arguments(parser: Parser) -> None:
    parser.add_agent(required=True)
    parser.add_count("--episodes", "dialogues to try", 300)
    parser.add_shop()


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
    return shop.stamp(args.seed) | {"max_turns": shop.max_turns, "results": results, "errors": errors}
