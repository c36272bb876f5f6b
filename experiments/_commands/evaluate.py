"""Show how satisfying each agent is, how far from the optimum, and how it fails.

examples:
  garden-gym evaluate
  garden-gym evaluate --agent voi:threshold=0.2,tell=first --agent my_agent.py:MyAgent
  garden-gym evaluate --catalog restaurant_db.json --attributes area,food,pricerange
  garden-gym evaluate --agent ask-all --episodes 5000 --log dialogues.jsonl
  garden-gym evaluate --from-log dialogues.jsonl
"""

from __future__ import annotations

import argparse
import math
from typing import Any

from garden_gym import InputError, read_log

from .._arguments import (
    AGENT_HELP,
    add_budget_argument,
    add_seed_argument,
    add_shop_arguments,
    load_shop,
    refuse_to_overwrite,
)
from .._evaluation import evaluate, evaluate_log
from .._results import AgentResult, Evaluation
from .._terminal import between, figure, percent, progress_bar, say, show_table, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--agent", action="append", metavar="SPEC", help=f"{AGENT_HELP}; repeatable")
    parser.add_argument("--episodes", type=int, metavar="N", help="sample N dialogues, even for pure agents")
    parser.add_argument("--log", metavar="FILE", help="write sampled dialogues as JSON Lines")
    parser.add_argument("--from-log", metavar="FILE", help="measure the dialogues of a log instead")
    add_seed_argument(parser)
    add_budget_argument(parser)
    add_shop_arguments(parser)


def run(args: argparse.Namespace) -> dict[str, Any]:
    if args.from_log:
        if args.agent or args.episodes or args.log:
            raise InputError("--from-log plays no dialogues: leave out --agent, --episodes and --log")
        evaluation, title = evaluate_log(read_log(args.from_log, skip_bad=True)), args.from_log
    else:
        refuse_to_overwrite(args.log, args.catalog, args.population)
        shop = load_shop(args)
        with progress_bar() as progress:
            evaluation = evaluate(
                args.agent,
                catalog=shop.catalog,
                population=shop.population,
                max_turns=shop.max_turns,
                episodes=args.episodes,
                seed=args.seed,
                budget=args.budget,
                log=args.log,
                keep_going=True,
                progress=progress,
            )
        title = shop.describe()
    if evaluation.results:
        _show(evaluation, title)
    for note in evaluation.notes:
        warn(note)
    for error in evaluation.errors:
        warn(f"garden-gym: error: {error}")
    return evaluation.to_dict()


def _show(evaluation: Evaluation, title: str) -> None:
    ranked = sorted(
        evaluation.results, key=lambda r: math.inf if math.isnan(r.satisfaction) else -r.satisfaction
    )
    say(title, "bold")
    if evaluation.optimum is not None:
        say(f"The optimum is {evaluation.optimum:.4f}.")
    elif evaluation.optimum_bounds is not None:
        say(f"The optimum lies {between(evaluation.optimum_bounds)}.")
    say()
    regret = "regret\nat most" if evaluation.regret_against == "upper bound" else "regret"
    columns = ["agent", "satis-\nfaction", regret, "success", "left", "asks", "method"]
    show_table("", columns, map(_score_row, ranked))
    columns = ["agent", "untold", "asked\ntwice", "left", "wrong:\nanswer", "wrong:\nagent", "initi-\native"]
    show_table("Failures, and initiative entropy", columns, map(_failure_row, ranked))
    say('"wrong" is a share of the recommendations: misled by a wrong answer, or not.', "dim")

    gaps = {gap.agent: gap for gap in evaluation.differences if gap.other == ranked[0].agent}
    if gaps:
        say()
        rows = [[r.agent, figure(gaps[r.agent].difference, gaps[r.agent].interval)] for r in ranked[1:]]
        show_table(f"Against {ranked[0].agent}, on the same customers", ["agent", "difference"], rows)
    if sampled := {result.episodes for result in ranked if result.episodes}:
        counts = " or ".join(f"{count:,}" for count in sorted(sampled))
        say(f"± is the margin of a 95% interval, over {counts} dialogues.", "dim")


def _score_row(result: AgentResult) -> list[str]:
    return [
        result.agent,
        figure(result.satisfaction, result.intervals.get("satisfaction")),
        figure(result.regret, digits=4 if result.method == "exact" else 3),
        percent(result.success),
        percent(result.left),
        figure(result.questions, digits=2),
        result.method,
    ]


def _failure_row(result: AgentResult) -> list[str]:
    shares = result.untold, result.repeated, result.left, result.wrong_by_answer, result.wrong_by_agent
    return [result.agent, *map(percent, shares), figure(result.initiative_entropy, digits=3)]
