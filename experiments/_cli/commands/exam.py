"""Examine a language model, or any agent, through text, with a regret for every turn.

examples:
  garden-gym exam --rules v1 --model MODEL --base-url http://127.0.0.1:8000/v1 --log exam.jsonl
  garden-gym exam --rules v1 --local HuggingFaceTB/SmolLM2-135M-Instruct --episodes 50
  garden-gym exam --rules v1 --chat my_model.py:reply --episodes 50
  garden-gym exam --agent voi:threshold=0.2,tell=first

Repeat a command with the same --log to resume it, or to add --episodes.
"""

from __future__ import annotations

import argparse
from typing import Any

from garden_gym import InputError

from ..._exam import DEFAULT_EPISODES, Examinee, exam
from ..._output import check_output
from ..arguments import AGENT_HELP, Parser, flags, load_shop
from ..exam_display import describe_failures, describe_unfinished, show_exam
from ..model_flags import add_model_flags, load_model
from ..terminal import warn, warn_of, with_progress


def add_arguments(parser: Parser) -> None:
    who = parser.add_mutually_exclusive_group(required=True)
    add_model_flags(parser, who)
    who.add_argument("--agent", action="append", metavar="SPEC", help=f"a policy: {AGENT_HELP}")
    parser.add_count("--episodes", "dialogues", DEFAULT_EPISODES)
    parser.add_argument("--log", metavar="FILE", help="save each reply as it arrives, and resume from there")
    parser.add_count("--concurrency", "customers served at once", 1)
    parser.add_count("--worst", "dialogues to show", 3)
    parser.add_seed()
    parser.add_budget()
    parser.add_shop(seed=False)


def run(args: argparse.Namespace) -> dict[str, Any]:
    check_output(args.log, args.catalog, args.population)
    shop = load_shop(args)
    agent = _examinee(args, shop._asdict())
    if args.model and not args.log:
        warn("Without --log, an interrupted run cannot resume.")
    options = flags(args, "episodes", "seed", "log", "concurrency", "worst", "budget")
    result = with_progress(exam, agent, **shop._asdict(), name=args.chat, **options)
    if result.dialogues:
        show_exam(result, shop.describe())
    errors = describe_failures(result)
    warn_of(result.notes, errors)
    if errors:
        warn(describe_unfinished(result, logged=bool(args.log)))
    return result.to_dict() | {"errors": errors}


def _examinee(args: argparse.Namespace, shop: dict[str, object]) -> Examinee:
    if (model := load_model(args, shop)) is not None:
        return model
    if len(args.agent) > 1:
        raise InputError("an exam has one agent: run it once for each, with the same --seed")
    return str(args.agent[0])
