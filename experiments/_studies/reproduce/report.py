"""A reproduction as one self-contained page, with its data as JSON and CSV."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from garden_gym._support import StrPath, write_text

from ..._output import STUDY_SIZE, Figure, render_page, write_csv, write_json
from ..compare import plot_claims, plot_comparison, plot_sweep, plot_transfer
from ..feedback import plot_feedback_sweep
from ..judge import plot_audit
from ..personalize import plot_learning_curve
from ..preferences import plot_reward_weights
from ..ranking import ranks
from .published import Finding
from .reproduction import Reproduction

TABLES = ("findings", "agents", "sweep", "transfer", "judges", "feedback", "personalization", "preferences")
FILES = ("report.html", "results.json", *(f"{name}.csv" for name in TABLES))


def write_report(reproduction: Reproduction, folder: StrPath) -> Path:
    """Write report.html, results.json and the CSV tables to a folder. Returns the report's path."""
    page = render_page("report.html", run=reproduction, plots=_plots(reproduction), ranks=ranks)
    write_json(Path(folder, "results.json"), reproduction.to_dict())
    for name, rows in _tables(reproduction).items():
        write_csv(Path(folder, f"{name}.csv"), rows)
    write_text(Path(folder, "report.html"), page)
    return Path(folder, "report.html")


def _plots(run: Reproduction) -> dict[str, Figure]:
    agents = list(run.comparison.scores(run.comparison.reference))
    plots = {
        "comparison": plot_comparison(run.comparison),
        "claims": plot_claims(run.comparison),
        "sweep": plot_sweep(run.sweep, colored_like=agents),
        "transfer": plot_transfer(run.sweep),
        "audit": plot_audit(run.audit),
    }
    if run.feedback:
        plots["feedback"] = plot_feedback_sweep(run.feedback)
        plots["feedback"].set_size_inches(STUDY_SIZE)
    if run.personalization:
        plots["personalization"] = plot_learning_curve(run.personalization)
        plots["personalization"].set_size_inches(1.25 * STUDY_SIZE[0], 1.25 * STUDY_SIZE[1])
    if run.preferences:
        plots["preferences"] = plot_reward_weights(run.preferences)
        plots["preferences"].set_size_inches(STUDY_SIZE)
    return plots


def _tables(run: Reproduction) -> dict[str, list[dict[str, object]]]:
    """A study that did not run still gets its file, so that none from an earlier run is left to mislead."""
    return {
        "findings": [row for own in run.findings for row in _finding_rows(own)],
        "agents": run.comparison.rows(),
        "sweep": run.sweep.rows(),
        "transfer": run.sweep.to_dict()["transfers"],
        "judges": run.audit.rows(),
        "feedback": [
            {"agent": profile.agent, "metric": metric, "share": share}
            for profile in (run.feedback.profiles if run.feedback else ())
            for metric, share in profile.shares.items()
        ],
        "personalization": [
            {"agent": result.agent, "visit": visit, "satisfaction": mean}
            for result in (run.personalization.results if run.personalization else ())
            for visit, mean in enumerate(result.by_visit.tolist(), 1)
        ],
        "preferences": [
            {"labeller": result.labeller, "picks": result.agent, "feature": feature, "weight": weight}
            | dict(zip(("low", "high"), result.intervals[feature], strict=True))
            for result in (run.preferences.results if run.preferences else ())
            for feature, weight in result.weights.items()
        ],
    }


def _finding_rows(own: Finding) -> Iterator[dict[str, object]]:
    summary: dict[str, object] = {key: own.to_dict()[key] for key in ("number", "name", "holds", "test")}
    if not own.figures:
        yield summary
    for figure in own.figures:
        low, high = figure.interval or (None, None)
        sides = {"figure": figure.label, "published": figure.published.removeprefix("+"), "ours": figure.ours}
        yield summary | sides | {"low": low, "high": high, "method": figure.method, "fitted": figure.fitted}
