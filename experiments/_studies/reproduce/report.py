"""A reproduction as one self-contained page, with its data as JSON and CSV."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from garden_gym import __version__
from garden_gym._support import StrPath, write_text

from ..._output import STYLE, Markup, table, tag, write_csv, write_json
from .published import Finding, Quantity
from .report_sections import sections
from .reproduction import Reproduction

TABLES = ("findings", "agents", "sweep", "transfer", "judges", "feedback", "personalization", "preferences")
FILES = ("report.html", "results.json", *(f"{name}.csv" for name in TABLES))

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def write_report(reproduction: Reproduction, folder: StrPath) -> Path:
    """Write report.html, results.json and the CSV tables to a folder. Returns the report's path."""
    page, data = _page(reproduction), reproduction.to_dict()
    write_json(Path(folder, "results.json"), data)
    for name, rows in _tables(reproduction):
        write_csv(Path(folder, f"{name}.csv"), rows)
    write_text(Path(folder, "report.html"), page)
    return Path(folder, "report.html")


def _page(run: Reproduction) -> str:
    held = sum(own.holds for own in run.findings)
    title, studies = f"{held} of {len(run.findings)} published findings hold", sections(run)
    links = {"findings": "Findings", **{key: heading for key, heading, _ in studies}}
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("link", rel="icon", href="data:,"),
        tag("title", f"garden-gym: {title}"),
        tag("style", STYLE),
    )
    rows = [
        [str(own.number), tag("a", own.name, href=f"#finding-{own.number}"), _verdict(own), _fit(own)]
        for own in run.findings
    ]
    cards = tag("div", *(_card(own, run.published_shop) for own in run.findings), class_="grid")
    body = tag(
        "main",
        tag("h1", title),
        *_introduction(run),
        tag("nav", *(tag("a", heading, href=f"#{key}") for key, heading in links.items())),
        table(["", "finding", "result", "fitted?"], rows, kind="summary"),
        tag("section", tag("h2", "Findings"), *_reading_guide(), cards, id="findings"),
        *(tag("section", tag("h2", heading), *content, id=key) for key, heading, content in studies),
    )
    return f"<!doctype html>\n{tag('html', head, tag('body', body, _footer(run)), lang='en')}\n"


def _introduction(run: Reproduction) -> Iterator[Markup]:
    yield tag(
        "p",
        "A shop assistant serves a customer with a hidden goal, limited patience and a shaky memory. "
        "The findings are from course notes on human-agent interaction (CMU 11-667, Fall 2025, lecture 8). "
        "Their code and catalog are not available, so this shop is a reconstruction. "
        "All of its customers are simulated.",
    )
    if not run.published_shop:
        yield tag(
            "p",
            tag("strong", "This is not the published shop. "),
            f"The run used {run.catalog.name} ({len(run.catalog):,} items), {run.population.name} customers "
            f"and a turn limit of {run.max_turns}. The published figures, and what was fitted, are about "
            "the garden with realistic customers. A finding that fails here did not carry over to this shop.",
            class_="notice",
        )


def _reading_guide() -> Iterator[Markup]:
    yield tag(
        "p",
        "A finding holds if every condition of its test is met. The tests restate the claims, and none asks "
        "for closeness to a published number. An exact figure sums over every possible dialogue, so it has "
        "no interval; a sampled one has a 95% interval. ",
        tag("strong", "Fitted"),
        " means that the shop was tuned to match that published figure, so agreeing with it proves nothing.",
    )
    yield tag(
        "p",
        "The seven agents: direct asks nothing; ask-all asks every open attribute; chatty does so politely, "
        "and tells its plan; forgetful also asks what the opening said; the three VOI agents ask while the "
        "value of information is above their threshold, and “+ tell” tell their plan before they recommend.",
    )


def _card(own: Finding, published_shop: bool) -> Markup:
    checks = (
        tag(
            "li",
            tag(
                "span", "✓" if check.holds else "✗", role="img", aria_label="met" if check.holds else "unmet"
            ),
            check.condition,
            class_="met" if check.holds else "unmet",
        )
        for check in own.checks
    )
    # A remark explains the published shop's figures, or why there are none.
    remark = own.remark if published_shop or not own.figures else ""
    return tag(
        "article",
        tag("h3", f"{own.number}. {own.name}"),
        tag("div", _verdict(own), " ", _fit(own)),
        table(["", "published", "ours"], map(_figure_row, own.figures)) if own.figures else "",
        tag("ul", *checks, class_="checks", aria_label="The test"),
        tag("p", remark, class_="quiet") if remark else "",
        id=f"finding-{own.number}",
        class_="holding" if own.holds else "failing",
    )


def _figure_row(figure: Quantity) -> list[str]:
    fitted = "" if figure.fitted == "not fitted" else tag("small", figure.fitted)
    ours = tag("span", tag("strong", figure.text()), tag("small", figure.precision()))
    return [tag("span", figure.label, fitted), figure.published, ours]


def _verdict(own: Finding) -> Markup:
    word = "holds" if own.holds else "fails"
    return tag("span", word, class_=f"badge {word}")


def _fit(own: Finding) -> Markup:
    return tag("span", own.fitted, class_="badge")


def _footer(run: Reproduction) -> Markup:
    return tag(
        "footer",
        f"garden-gym {__version__}, seed {run.seed}, turn limit {run.max_turns}. "
        f"Catalog {run.catalog.name} ({run.catalog.fingerprint}), "
        f"population {run.population.name} ({run.population.fingerprint}). "
        "Figures compare only where these fingerprints are equal. "
        "The same data is in results.json and the CSV files written with this page.",
    )


def _tables(run: Reproduction) -> Iterator[tuple[str, list[dict[str, object]]]]:
    yield "findings", [row for own in run.findings for row in _finding_rows(own)]
    yield "agents", run.comparison.rows()
    yield "sweep", run.sweep.rows()
    yield "transfer", run.sweep.to_dict()["transfers"]
    yield "judges", run.audit.rows()
    # A study that did not run still gets its file, so that none from an earlier run is left to mislead.
    yield (
        "feedback",
        [
            {"agent": profile.agent, "metric": metric, "share": share}
            for profile in (run.feedback.profiles if run.feedback else ())
            for metric, share in profile.shares.items()
        ],
    )
    yield (
        "personalization",
        [
            {"agent": result.agent, "visit": visit, "satisfaction": mean}
            for result in (run.personalization.results if run.personalization else ())
            for visit, mean in enumerate(result.by_visit.tolist(), 1)
        ],
    )
    yield (
        "preferences",
        [
            {"labeller": result.labeller, "picks": result.agent, "feature": feature, "weight": weight}
            | dict(zip(("low", "high"), result.intervals[feature], strict=True))
            for result in (run.preferences.results if run.preferences else ())
            for feature, weight in result.weights.items()
        ],
    )


def _finding_rows(own: Finding) -> Iterator[dict[str, object]]:
    summary: dict[str, object] = {key: own.to_dict()[key] for key in ("number", "name", "holds", "test")}
    if not own.figures:
        yield summary
    for figure in own.figures:
        low, high = figure.interval or (None, None)
        sides = {"figure": figure.label, "published": figure.published.removeprefix("+"), "ours": figure.ours}
        yield summary | sides | {"low": low, "high": high, "method": figure.method, "fitted": figure.fitted}
