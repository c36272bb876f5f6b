"""Score agents on eight skill tasks and on 100 shops that they have never seen.

examples:
  garden-gym suite --agent my_agent.py:MyAgent --agent rule-of-thumb --shops 10
  garden-gym suite --agent runs/ --jobs 2 --out card
  garden-gym suite --model MODEL --base-url http://127.0.0.1:8000/v1 --out card
  garden-gym suite --export tasks

With no agent, it scores the baselines, which takes some minutes.
Repeat a command with the same --out to resume it.
"""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from garden_gym._support import require, write_text

from ..._exam import DEFAULT_EPISODES
from ..._output import check_output, figure, write_json
from ..._suite import (
    LEGEND,
    POLICY_EPISODES,
    REFERENCES,
    TEST_SHOPS,
    Scorecard,
    Summary,
    export,
    overall_rows,
    score_cell,
    scorecard_page,
    skill_levels,
    suite,
)
from ..arguments import AGENT_HELP, Parser, flags
from ..model_flags import add_model_flags, load_model, model_name
from ..terminal import salvaged, say, show_table, warn, warn_of

_DATA, _PAGE = "scorecard.json", "scorecard.html"


def add_arguments(parser: Parser) -> None:
    parser.add_list("--agent", "SPEC", f"{AGENT_HELP}, or a folder of trained seeds; repeatable")
    add_model_flags(parser, parser.add_mutually_exclusive_group())
    parser.add_list("--task", "NAME", "only this skill task; repeatable")
    parser.add_count("--shops", f"only the first N test shops (default: {TEST_SHOPS})")
    usual = f"default: {POLICY_EPISODES}, or {DEFAULT_EPISODES} for a language model"
    parser.add_count(
        "--episodes", f"dialogues in a task where it must sample, and N/20 in a test shop ({usual})"
    )
    parser.add_count("--jobs", "shops at once, through joblib; -1 is every core (default: 1)")
    parser.add_count("--concurrency", "customers that a language model serves at once", 1)
    parser.add_seed()
    parser.add_argument("--out", metavar="DIR", help=f"keep finished work here, with {_DATA} and {_PAGE}")
    parser.add_argument("--no-page", action="store_true", help="leave out the page, which needs an extra")
    parser.add_argument("--export", metavar="DIR", help="write each task's catalog and customers to DIR/NAME")
    parser.add_overwrite("--export")


def run(args: argparse.Namespace) -> dict[str, Any]:
    files = [Path(args.out, name) for name in (_DATA, *[_PAGE] * (not args.no_page))] if args.out else []
    for file in files:
        check_output(file)
    for library in ("jinja2", "matplotlib") if files[1:] else ():
        require(library, "studies")
    model = load_model(args)
    if args.model and not args.out:
        warn("Without --out, an interrupted run cannot resume.")
    if args.export:
        export(
            {Path(args.export, one.name): one for one in skill_levels(args.task)}, overwrite=args.overwrite
        )
    only_listing = args.export and not (args.agent or model)
    card = salvaged(
        suite,
        [] if only_listing else args.agent,
        models=model and {model_name(args): model},
        tasks=args.task,
        shops=TEST_SHOPS * (not only_listing) if args.shops is None else args.shops,
        **flags(args, "episodes", "seed", "out", "jobs", "concurrency"),
    )
    (_show_scores if card.agents else _show_tasks)(card)
    warn_of(card.notes, card.errors)
    if args.export:
        say(f"Wrote a folder for each task to {args.export}.")
    if card.resumed:
        say(f"{card.resumed:,} of the figures for an agent in a shop were found in {args.out}.")
    if files and card.agents:
        write_json(files[0], card.to_dict())
        for page in files[1:]:
            write_text(page, scorecard_page(card))
        say(f"Wrote {' and '.join(map(str, files))}.")
    return card.to_dict()


def _show_tasks(card: Scorecard) -> None:
    rows = [[own.name, own.skill, own.id, figure(own.floor), figure(own.optimum)] for own in card.columns]
    show_table("", ["task", "skill", "environment", "floor", "optimum"], rows, text_columns=3)


def _show_scores(card: Scorecard) -> None:
    if card.tasks:
        rows = {own: [score_cell(task[own.agent]) for task in card.tasks] for own in card.agents}
        _show("Skills", [task.name.replace("-", "\n") for task in card.tasks], rows)
    _show("Overall", *overall_rows(card))
    say(LEGEND, "dim")


def _show(title: str, headings: Sequence[str], rows: Mapping[Summary, Sequence[str]]) -> None:
    entrants, references = ([[a.agent, *row] for a, row in rows.items() if a.reference == r] for r in (0, 1))
    divider = [[""]] * bool(entrants) + [[f"{REFERENCES}:"]] if references else []
    show_table(title, ["agent", *headings], entrants + divider + references)
