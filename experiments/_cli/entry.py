"""The `garden-gym` command.

Each module of `commands` is one command: its docstring is the help (a summary, then examples),
`add_arguments(parser)` declares its flags, and `run(args)` prints for people and returns the data that
`--json` prints instead. A non-empty `errors` in that data makes the exit status 2, and `interrupted` 130.
"""

from __future__ import annotations

import argparse
import importlib
import io
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout

from garden_gym import AgentError, InputError, __version__
from garden_gym._support import MissingExtraError

from .._output import to_json
from . import commands as _commands
from .arguments import Parser
from .terminal import out, warn

_EXAMPLES = """examples:
  garden-gym evaluate
  garden-gym explain --agent ask-all
  garden-gym COMMAND --help"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            return _run(argv)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, MissingExtraError, OSError) as error:
        warn(f"garden-gym: error: {' '.join(str(error).splitlines())}")
        return 2
    except AgentError as error:
        warn(f"garden-gym: error: {error}")
        return 2
    except KeyboardInterrupt:
        warn("garden-gym: interrupted")
        return 130


def _run(argv: Sequence[str] | None) -> int:
    parser = _parser()
    args, unknown = parser.parse_known_args(argv)
    if unknown:
        is_table = hasattr(args, "catalog") and os.path.isfile(unknown[0])
        hint = "; a catalog is named with --catalog" if is_table else ""
        command = " ".join(filter(None, ["garden-gym", args.command, "--help"]))
        raise InputError(f"unrecognized arguments: {' '.join(unknown)}{hint} (see {command})")
    if args.command is None:
        parser.print_help()
        return 0
    out.quiet = args.json
    # Under --json, even what a user's agent prints must stay off standard output.
    with redirect_stdout(sys.stderr if args.json else sys.stdout):
        data = args.run(args)
    if args.json:
        print(to_json(data))
    if data.get("interrupted"):
        warn("garden-gym: interrupted; these results are the part that was finished")
        return 130
    return 2 if data.get("errors") else 0


def _parser() -> Parser:
    plain = argparse.RawDescriptionHelpFormatter
    parser = Parser(
        prog="garden-gym",
        description="When should an agent ask, tell, or just act?",
        epilog=_EXAMPLES,
        formatter_class=plain,
    )
    parser.add_argument("--version", action="version", version=f"garden-gym {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for found in pkgutil.iter_modules(_commands.__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"{_commands.__name__}.{found.name}")
            summary, _, examples = (module.__doc__ or "").partition("\n\n")
            command = commands.add_parser(
                found.name.rstrip("_").replace("_", "-"),
                help=summary,
                description=summary,
                epilog=examples,
                formatter_class=plain,
                allow_abbrev=False,
            )
            module.add_arguments(command)
            command.add_argument(
                "--json", action="store_true", help="print JSON, and only JSON, on standard output"
            )
            command.set_defaults(run=module.run)
    return parser
