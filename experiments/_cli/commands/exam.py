"""Examine a language model, or any agent, through text, with a regret for every turn.

examples:
  garden-gym exam --rules v1 --model MODEL --base-url http://127.0.0.1:8000/v1 --log exam.jsonl
  garden-gym exam --rules v1 --chat my_model.py:reply --episodes 50
  garden-gym exam --agent voi:threshold=0.2,tell=first

Repeat a command with the same --log to resume it, or to add --episodes.
"""

from __future__ import annotations

import argparse
import inspect
from typing import Any, cast

from garden_gym import InputError
from garden_gym._support import Factory, construct, resolve
from garden_gym._text import Chat
from garden_gym.agents import ChatEndpoint

from ..._exam import DEFAULT_EPISODES, Examinee, exam
from ..._output import check_output
from ..arguments import AGENT_HELP, Parser, flags, load_shop
from ..exam_display import describe_failures, describe_unfinished, show_exam
from ..terminal import warn, warn_of, with_progress

_ENDPOINT_OPTIONS = (
    "base_url",
    "tools",
    "system_role",
    "temperature",
    "max_tokens",
    "timeout",
    "retries",
    "api_key_env",
)


def add_arguments(parser: Parser) -> None:
    who = parser.add_mutually_exclusive_group(required=True)
    who.add_argument("--model", metavar="NAME", help="a model at --base-url")
    who.add_argument(
        "--chat", metavar="SPEC", help="file.py:NAME or module:NAME of a callable from chat messages to text"
    )
    who.add_argument("--agent", action="append", metavar="SPEC", help=f"a policy: {AGENT_HELP}")
    parser.add_count("--episodes", "dialogues", DEFAULT_EPISODES)
    parser.add_argument("--log", metavar="FILE", help="save each reply as it arrives, and resume from there")
    parser.add_count("--concurrency", "customers served at once", 1)
    parser.add_count("--worst", "dialogues to show", 3)
    parser.add_seed()
    parser.add_budget()

    group = parser.add_argument_group("an OpenAI-compatible server")
    group.add_argument("--base-url", metavar="URL", help="such as http://127.0.0.1:8000/v1; no default")
    group.add_argument("--tools", action="store_true", default=None, help="offer the actions as tool calls")
    group.add_argument(
        "--no-system-role",
        dest="system_role",
        action="store_false",
        default=None,
        help="put the briefing in the first user message",
    )
    group.add_argument("--temperature", type=float, metavar="X", help="default: the server's")
    group.add_argument(
        "--max-tokens", type=int, metavar="N", help="the longest reply (default: the server's)"
    )
    group.add_argument("--timeout", type=float, metavar="SECONDS", help="for each attempt (default: 120)")
    group.add_argument("--retries", type=int, metavar="N", help="for each turn (default: 4)")
    group.add_argument(
        "--api-key-env",
        metavar="NAME",
        help="the variable that holds the key (default: none, or OPENAI_API_KEY at api.openai.com)",
    )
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
    options = {key: value for key in _ENDPOINT_OPTIONS if (value := getattr(args, key)) is not None}
    if args.model is not None:
        if "base_url" not in options:
            raise InputError(
                "--model needs --base-url, such as http://127.0.0.1:8000/v1: there is no default"
            )
        return ChatEndpoint(model=args.model, **options)
    if options:
        flag = next(iter(options)).replace("system_role", "no_system_role").replace("_", "-")
        raise InputError(f"--{flag} applies to a server: add --model instead")
    if args.chat is not None:
        return _load_chat(args.chat, shop)
    if len(args.agent) > 1:
        raise InputError("an exam has one agent: run it once for each, with the same --seed")
    return str(args.agent[0])


def _load_chat(spec: str, shop: dict[str, object]) -> Chat:
    if ":" not in spec:
        raise InputError(f"--chat takes file.py:NAME or module:NAME, not {spec!r}")
    found, options = resolve(spec, {}, kind="chat agent")
    if _takes_messages(found, {*options, *shop}):
        return cast(Chat, lambda messages: found(messages, **options))
    made = construct(found, options, shop, label=f"chat agent {spec!r}")
    if not callable(made):
        raise InputError(f"chat agent {spec!r} must take the messages, or build a callable that does")
    return cast(Chat, made)


def _takes_messages(found: Factory, given: set[str]) -> bool:
    """A class builds the agent, and so does a function that has no parameter left for the messages."""
    if isinstance(found, type):
        return False
    try:
        first = next(iter(inspect.signature(found).parameters.values()), None)
    except ValueError:
        return True
    if first is None or first.name in given or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
        return False
    return first.default is first.empty or first.name == "messages"
