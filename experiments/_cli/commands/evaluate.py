"""Show how satisfying each agent is, how far from the optimum, and how it fails.

examples:
  garden-gym evaluate --rules v1
  garden-gym evaluate --agent voi:threshold=0.2,tell=first --agent my_agent.py:MyAgent
  garden-gym evaluate --catalog restaurant_db.json --attributes area,food,pricerange
  garden-gym evaluate --agent ask-all --episodes 5000 --log dialogues.jsonl
  garden-gym evaluate --from-log dialogues.jsonl
  garden-gym evaluate --from-log events.csv --catalog shop.csv --population fitted.toml
"""

from __future__ import annotations

import argparse
import math
import shlex
from typing import Any

from garden_gym._io.tables import counted

from ..._evaluate import UNNAMED, AgentResult, Evaluation, evaluate, evaluate_log
from ..._logs import assumed_population
from ..._output import between, check_output, figure, percent
from ..arguments import Parser, flags, load_log_argument, load_shop, refuse_with_log
from ..terminal import salvaged, say, show_table, warn_of


def add_arguments(parser: Parser) -> None:
    parser.add_agent()
    parser.add_count("--episodes", "sample N dialogues, even for pure agents")
    parser.add_argument("--log", metavar="FILE", help="write sampled dialogues as JSON Lines")
    parser.add_overwrite("--log")
    parser.add_argument("--from-log", metavar="FILE", help="measure a log or a table of events instead")
    parser.add_shop(budget=True, log=True)


def run(args: argparse.Namespace) -> dict[str, Any]:
    if args.from_log:
        refuse_with_log(args, "--agent", "--episodes", "--log", "--max-turns")
        log = load_log_argument(args, args.from_log)
        title = args.from_log + ", v1 rules" * (log.rules == "v1")
        population = assumed_population(log, args.population)
        evaluation = evaluate_log(log, population=population, budget=args.budget)
    else:
        check_output(args.log, args.catalog, args.population, overwrite=args.overwrite)
        shop = load_shop(args)
        options = flags(args, "episodes", "seed", "budget", "log", "overwrite")
        evaluation = salvaged(evaluate, args.agent, **shop._asdict(), **options)
        title = shop.describe()
    if evaluation.results:
        _show(evaluation, title, first_offer=bool(args.from_log) and log.rules == "v1")
    warn_of(evaluation.notes, evaluation.errors)
    return evaluation.to_dict()


def _show(evaluation: Evaluation, title: str, *, first_offer: bool) -> None:
    # Ratings on another scale are shown as what they are.
    results = evaluation.results
    by_rating = all(math.isnan(r.satisfaction) for r in results) and not all(
        math.isnan(r.rating) for r in results
    )
    score = "rating" if by_rating else "satisfaction"
    ranked = sorted(results, key=lambda r: math.inf if math.isnan(getattr(r, score)) else -getattr(r, score))
    say(title, "bold")
    if evaluation.optimum is not None:
        say(f"The optimum is {evaluation.optimum:.4f}.")
    elif evaluation.optimum_bounds is not None:
        say(f"The optimum lies {between(evaluation.optimum_bounds)}.")
    say()
    regret = "regret\nat most" if evaluation.regret_against == "upper bound" else "regret"
    columns = ["agent", "rating" if by_rating else "satis-\nfaction", regret, "success", "left", "asks"]
    if first_offer:
        columns[3:4] = "success:\nfirst offer", "success:\nin the end"
    # Margins show which figures are sampled, and need the room of a column that says so.
    margins = any("regret" in result.intervals for result in ranked)
    script = evaluation.best_script
    names = {
        r.agent: "best script" if script and r.agent == script.agent else r.agent or UNNAMED for r in ranked
    }
    rows = [[names[r.agent], *_score_row(r, score, first_offer), *[r.method] * (not margins)] for r in ranked]
    show_table("", columns + ["method"] * (not margins), rows)
    if script and script.agent in names:
        say(f"The best script found for this shop: {script.description}.")
        say(f"It is --agent {shlex.quote(script.agent)}", "dim")
        say()
    v1 = all(math.isnan(result.initiative_entropy) for result in ranked)
    columns = ["agent", "untold", "asked\ntwice", "left", "wrong:\nanswer", "wrong:\nagent"]
    show_table(
        "Failures, and endings" if v1 else "Failures, and initiative entropy",
        columns + (["refused", "handed\nover"] if v1 else ["initi-\native"]),
        ([names[result.agent], *_failure_row(result, v1)] for result in ranked),
    )
    say('"wrong" is a share of the recommendations: misled by a wrong answer, or not.', "dim")

    gaps = {gap.agent: gap for gap in evaluation.differences if gap.other == ranked[0].agent}
    if gaps:
        say()
        rows = [
            [names[r.agent], figure(gaps[r.agent].difference, gaps[r.agent].interval)]
            for r in ranked
            if r.agent in gaps
        ]
        show_table(f"Against {ranked[0].agent}, on the same customers", ["agent", "difference"], rows)
    if sampled := sorted({result.episodes for result in ranked if result.episodes and result.intervals}):
        fewest = f"{sampled[0]:,} to " * (len(sampled) > 1)
        exact = " The rest is exact." * any(result.method == "exact" for result in ranked)
        say(
            f"± is the margin of a 95% interval, over {fewest}{counted(sampled[-1], 'dialogue')}.{exact}",
            "dim",
        )


def _score_row(result: AgentResult, score: str, first_offer: bool) -> list[str]:
    return [
        figure(getattr(result, score), result.intervals.get(score)),
        figure(result.regret, result.intervals.get("regret")),
        *[percent(result.first_success)] * first_offer,
        percent(result.success),
        percent(result.left),
        figure(result.questions, digits=2),
    ]


def _failure_row(result: AgentResult, v1: bool) -> list[str]:
    shares = result.untold, result.repeated, result.left, result.wrong_by_answer, result.wrong_by_agent
    if v1:
        return list(map(percent, (*shares, result.refused, result.handed_over)))
    return [*map(percent, shares), figure(result.initiative_entropy, digits=3)]
