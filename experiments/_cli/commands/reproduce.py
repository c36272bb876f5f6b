"""Test the 16 published findings, and write a report with plots, JSON and CSV.

examples:
  garden-gym reproduce --out report
  garden-gym reproduce --out report --seed 3 --agent my_agent.py:MyAgent
  garden-gym reproduce --out report --catalog shop.csv --population mine.toml
"""

from __future__ import annotations

import argparse
from typing import Any

from ..._evaluate import Progress
from ..._studies.reproduce import FILES, Reproduction, reproduce, write_report
from ..arguments import AGENT_HELP, Parser, flags, load_shop
from ..study_outputs import check_folder
from ..terminal import err, progress_bar, say, show_table, warn, warn_of


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for report.html and the data")
    parser.add_list(
        "--agent",
        "SPEC",
        f"an agent to show beside the published seven: {AGENT_HELP}; repeatable",
        default=[],
    )
    parser.add_overwrite("--out")
    parser.add_shop(budget=True)


def run(args: argparse.Namespace) -> dict[str, Any]:
    check_folder(args.out, FILES, args.catalog, args.population, overwrite=args.overwrite)
    shop = load_shop(args)
    with progress_bar() as bar:
        progress = bar if err.is_terminal else _line_per_step()
        result = reproduce(args.agent, **shop._asdict(), **flags(args, "seed", "budget"), progress=progress)
        progress("drawing the report", 0, 1)
        report = write_report(result, args.out)
    say(shop.describe(), "bold")
    _show(result)
    say(f"Wrote {report}, with results.json and CSV tables beside it.")
    warn_of(result.comparison.notes)
    return result.to_dict() | {"report": str(report)}


def _line_per_step() -> Progress:
    seen: set[str] = set()

    def report(task: str, done: int, total: int) -> None:
        step = task.partition(": ")[0]
        if step not in seen:
            seen.add(step)
            warn(step)

    return report


def _show(result: Reproduction) -> None:
    if not result.published_shop:
        say("This is not the published shop, so the findings need not carry over.")
    say()
    rows = [
        [str(own.number), own.name, "holds" if own.holds else "FAILS", own.fitted] for own in result.findings
    ]
    show_table("", ["", "finding", "result", "fitted?"], rows, text_columns=2)
    say(f"{sum(own.holds for own in result.findings)} of {len(result.findings)} findings hold.", "bold")
    for own in result.findings:
        for check in own.checks:
            if not check.holds:
                say(f"Not met in {own.number}: {check.condition}")
