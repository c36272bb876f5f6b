"""Audit judges that see only transcripts: do they rank agents as the customers do?

examples:
  garden-gym judge --rules v1
  garden-gym judge --rules v1 --local HuggingFaceTB/SmolLM2-360M-Instruct
  garden-gym judge --judge my_judge.py:score --judge zero-shot --episodes 300
  garden-gym judge --judge zero-shot:courtesy=0,utterances=-0.1 --out study
  garden-gym judge --from-log rated.jsonl
"""

from __future__ import annotations

import argparse
from typing import Any

from garden_gym._io.tables import counted

from ..._evaluate import UNNAMED
from ..._output import figure
from ..._studies import ranks
from ..._studies.judge import (
    BUILT_IN_JUDGES,
    DEFAULT_CALIBRATION,
    DEFAULT_EPISODES,
    MODEL_EPISODES,
    Audit,
    TranscriptJudge,
    audit_judges,
    plot_audit,
)
from ..arguments import Parser, flags, load_log_argument, load_shop, refuse_with_log
from ..model_flags import add_model_flags, load_model, model_name
from ..study_outputs import PLOT_SIZE, check_folder, write_study
from ..terminal import say, show_table, warn_of, with_progress

_FILES = ("judge.json", "judge.csv", "judge.png")


def add_arguments(parser: Parser) -> None:
    parser.add_list(
        "--judge",
        "SPEC",
        "zero-shot, calibrated (default: both), or module:name or file.py:name of a callable "
        "from transcript text to score; repeatable",
    )
    add_model_flags(parser, parser.add_mutually_exclusive_group(), moves=False)
    parser.add_agent()
    parser.add_count(
        "--episodes",
        f"dialogues to score per agent (default: {DEFAULT_EPISODES}, or {MODEL_EPISODES} with a model)",
    )
    parser.add_count("--calibration", "other dialogues to fit the calibrated judge on", DEFAULT_CALIBRATION)
    parser.add_argument("--from-log", metavar="FILE", help="score the rated dialogues of a log instead")
    parser.add_out()
    parser.add_shop(log=True)


def run(args: argparse.Namespace) -> dict[str, Any]:
    check_folder(args.out, _FILES, args.catalog, args.population, args.from_log, overwrite=args.overwrite)
    source: dict[str, Any]
    has_model = args.local or args.model or args.chat
    if args.from_log:
        refuse_with_log(args, "--agent", *["--episodes"] * (not has_model), "--population", "--max-turns")
        source, title = {"log": load_log_argument(args, args.from_log)}, args.from_log
    else:
        shop = load_shop(args)
        source, title = shop._asdict() | {"agents": args.agent}, shop.describe()
    source |= {} if args.episodes is None else {"episodes": args.episodes}
    source |= {} if (model := load_model(args)) is None else {"model": {model_name(args): model}}
    judges = args.judge or BUILT_IN_JUDGES
    audit = with_progress(audit_judges, judges, **source, **flags(args, "calibration", "seed"))
    say(title, "bold")
    say()
    _show(audit)
    errors = [
        f"{verdict.judge} left {counted(verdict.unreadable + verdict.failed, 'transcript')} without a grade"
        for verdict in audit.verdicts
        if verdict.failed or not verdict.leaders
    ]
    warn_of(audit.notes, errors)
    data: dict[str, Any] = audit.to_dict() | {"errors": errors}
    if args.out:
        plots = {"judge": plot_audit(audit, size=PLOT_SIZE)}
        write_study(args.out, "judge", data, {"judge": data["results"]}, plots)
    return data


def _show(audit: Audit) -> None:
    sides = [(audit.satisfaction, audit.intervals), *((v.scores, v.intervals) for v in audit.verdicts)]
    rows = [
        [
            agent or UNNAMED,
            *(
                f"{figure(own[agent], ends[agent], digits=3)} ({ranks(own).get(agent, '-')})"
                for own, ends in sides
            ),
        ]
        for agent in ranks(audit.satisfaction)
    ]
    show_table("Mean score (and rank)", ["agent", audit.truth, *audit.judges], rows)
    rows = [
        [
            verdict.judge,
            figure(verdict.tau, digits=2),
            " to ".join(figure(end, digits=2) for end in verdict.tau_interval or [None]),
            figure(verdict.correlation, verdict.correlation_interval, digits=2),
            figure(verdict.courtesy_bonus, verdict.courtesy_interval, digits=3),
        ]
        for verdict in audit.verdicts
    ]
    columns = ["judge", "τ-b of\nagents", "95%\ninterval", "correlation\nof dialogues", "courtesy\nbonus"]
    show_table(f"Against {audit.truth}", columns, rows)
    weights = {
        name: judge.weights | {"intercept": judge.intercept}
        for name, judge in audit.judges.items()
        if isinstance(judge, TranscriptJudge)
    }
    if weights:
        features = next(iter(weights.values()))
        rows = [[name, *(figure(own[name], digits=2) for own in weights.values())] for name in features]
        show_table("Weights", ["feature", *weights], rows)
    others = f", and calibrated on {audit.calibration:,} others" if audit.calibration else ""
    say(f"Scored {counted(sum(audit.dialogues.values()), 'dialogue')}{others}. ± is a 95% margin.", "dim")
