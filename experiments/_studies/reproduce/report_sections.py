"""The plots and tables of the report, below its findings."""

from __future__ import annotations

from collections.abc import Iterator

from ..._output import STUDY_SIZE, Markup, figure, percent, picture, table, tag
from ..compare import plot_claims, plot_comparison, plot_sweep, plot_transfer
from ..feedback import FeedbackStudy, plot_feedback_sweep
from ..judge import plot_audit
from ..personalize import plot_learning_curve
from ..preferences import plot_reward_weights
from ..ranking import ranks
from .reproduction import Reproduction

_ITEMS_SHOWN = 6


def sections(run: Reproduction) -> list[tuple[str, str, list[Markup]]]:
    """The id, heading and content of each section that has any."""
    listed = [
        ("simulators", "Simulators", _simulators(run)),
        ("sensitivity", "Sensitivity", _sensitivity(run)),
        ("judges", "Judges", _judges(run)),
        ("feedback", "Feedback", _feedback(run.feedback) if run.feedback else []),
        ("learning", "Learning", _learning(run)),
        ("shop", "The shop", _shop(run)),
    ]
    return [(key, heading, parts) for key, heading, content in listed if (parts := list(content))]


def _grid(*parts: Markup) -> Markup:
    return tag("div", *parts, class_="grid")


def _simulators(run: Reproduction) -> Iterator[Markup]:
    comparison = run.comparison
    base = comparison.evaluations[comparison.reference]
    yield _grid(
        picture(
            plot_comparison(comparison),
            "The same agents with other customers.",
            f"Lines cross where rankings differ. τ is Kendall's τ-b against {comparison.reference}.",
        ),
        picture(
            plot_claims(comparison),
            "Claimed against actual success.",
            f"Over the dialogues with {comparison.reference} customers that end in a recommendation.",
        ),
    )
    rows = [
        [
            own.agent,
            figure(own.satisfaction, own.intervals.get("satisfaction"), digits=3),
            figure(own.regret, digits=3),
            *map(percent, (own.success, own.untold, own.repeated, own.left)),
            *map(percent, (own.wrong_by_answer, own.wrong_by_agent)),
            figure(own.initiative_entropy, digits=3),
            own.method,
        ]
        for own in (base[agent] for agent in ranks(comparison.scores(comparison.reference)))
    ]
    regret = "regret" if base.optimum is not None else "regret at most"
    failures = ["untold", "asked twice", "left", "wrong: answer", "wrong: agent"]
    yield tag("h3", f"Scores and failures with {comparison.reference} customers")
    yield table(["agent", "satisfaction", regret, "success", *failures, "initiative", "method"], rows)
    yield tag(
        "p",
        "Regret is the distance to the optimum. Wrong items are a share of the recommendations, split by "
        "whether a customer's wrong answer caused them. ",
        " ".join(comparison.notes),
        class_="quiet",
    )


def _sensitivity(run: Reproduction) -> Iterator[Markup]:
    yield _grid(
        picture(
            plot_sweep(run.sweep, colored_like=list(run.comparison.scores(run.comparison.reference))),
            "Patience and the ranking.",
            "Every customer stays for this many questions; their other traits are unchanged.",
        ),
        picture(
            plot_transfer(run.sweep),
            "What a wrong assumption costs.",
            "The satisfaction that an agent loses by being optimal for another patience.",
        ),
    )
    if run.sweep.notes:
        yield tag("p", " ".join(run.sweep.notes), class_="quiet")


def _judges(run: Reproduction) -> Iterator[Markup]:
    audit = run.audit
    columns = [(audit.satisfaction, audit.intervals), *((v.scores, v.intervals) for v in audit.verdicts)]
    rows = [
        [agent, *(figure(means[agent], intervals[agent], digits=2) for means, intervals in columns)]
        for agent in ranks(audit.satisfaction)
    ]
    bonuses = " and ".join(f"{verdict.courtesy_bonus:+.2f} ({verdict.judge})" for verdict in audit.verdicts)
    summary = (
        f"Means over {max(audit.dialogues.values()):,} dialogues an agent, with 95% margins. The calibrated "
        f"judge was fitted on {audit.calibration} others. Wording a dialogue courteously changes no "
        f"satisfaction, and changes the judges' scores by {bonuses}."
    )
    yield _grid(
        picture(
            plot_audit(audit),
            "Judges that see only the transcript.",
            "Agents are in order of satisfaction, so a judge misranks wherever its line turns back.",
        ),
        tag("div", table(["agent", "satisfaction", *audit.judges], rows), tag("p", summary, class_="quiet")),
    )


def _feedback(study: FeedbackStudy) -> Iterator[Markup]:
    topics = list(dict.fromkeys(topic for profile in study.profiles for topic in profile.topic_counts))
    profiles = [
        [own.agent, *(percent(own.topic_counts.get(topic, 0) / own.dialogues) for topic in topics)]
        for own in study.profiles
    ]
    plot = plot_feedback_sweep(study)
    plot.set_size_inches(STUDY_SIZE)
    caption = "The share of each agent's dialogues whose feedback triggers a metric about each topic."
    yield _grid(
        picture(
            plot,
            "Metrics induced from simulated feedback.",
            "A low θ merges different complaints, and a high one splits paraphrases.",
        ),
        tag("div", table(["agent", *topics], profiles), tag("p", caption, class_="quiet")),
    )
    metrics = [[m.name, m.about, str(m.size), f"“{m.examples[0]}”"] for m in study.metrics]
    yield tag(
        "details",
        tag("summary", f"The {len(metrics)} metrics at θ = {study.score.threshold:g}"),
        table(["metric", "mostly about", "sentences", "example"], metrics, kind="words"),
    )


def _learning(run: Reproduction) -> Iterator[Markup]:
    pictures = []
    if run.personalization:
        plot = plot_learning_curve(run.personalization)
        plot.set_size_inches(1.25 * STUDY_SIZE[0], 1.25 * STUDY_SIZE[1])
        pictures.append(picture(plot, "Returning customers.", "Satisfaction by visit, with 95% bands."))
    if run.preferences:
        plot = plot_reward_weights(run.preferences)
        plot.set_size_inches(STUDY_SIZE)
        pictures.append(picture(plot, "What a reward model learns.", "Weights, with 95% intervals."))
    if pictures:
        yield _grid(*pictures)


def _shop(run: Reproduction) -> Iterator[Markup]:
    catalog = run.catalog
    popular = sorted(catalog.items, key=lambda item: -item.popularity)[:_ITEMS_SHOWN]
    lines = (line.partition(" ") for line in run.example.transcript().split("\n"))
    yield _grid(
        tag(
            "div",
            tag("h3", f"The most wanted of {len(catalog):,} items in {catalog.name}"),
            table(
                ["item", *catalog.attributes], ([item.name, *item.values] for item in popular), kind="words"
            ),
        ),
        tag(
            "div",
            tag("h3", "A dialogue, as a judge sees it"),
            tag(
                "div",
                *(tag("p", tag("strong", who), " ", words) for who, _, words in lines),
                class_="dialogue",
            ),
        ),
    )
