"""The study of simulated feedback: do metrics induced from it recover what happened?"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from garden_gym import Dialogue, GardenShopEnv, InputError, Log
from garden_gym._core import Caller
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._support import Ints, StrPath, check_count, check_number

from ..._evaluate import Agent, Agents, Player, Progress, named_agents, no_progress
from ..._logs import finished_dialogues, load_log, log_notes
from ..._shop import Shop, require_v0
from .clustering import MAX_CLUSTERED, THRESHOLDS, sample_rows
from .corpus import Corpus, collect_feedback
from .naming import describe
from .phrasings import PHRASINGS, TOPICS
from .results import FeedbackStudy, Metric, SweepPoint
from .scoring import Induction, MetricSet
from .vectors import Similarity

AGENTS = (
    "direct",
    "ask-all",
    "forgetful",
    "voi:threshold=0.1,tell=never",
    "voi:threshold=0.1,tell=last",
    "voi:threshold=0.2,tell=last",
)
MAX_CUSTOMERS = 100_000


def feedback_study(
    agents: Agents | None = None,
    *,
    catalog: CatalogSource | None = None,
    population: PopulationSource = "realistic",
    max_turns: int | None = None,
    customers: int = 600,
    seed: int = 0,
    threshold: float = 0.2,
    model: StrPath | None = None,
    thresholds: Sequence[float] = THRESHOLDS,
    from_log: StrPath | Log | None = None,
    progress: Progress = no_progress,
) -> FeedbackStudy:
    """Let simulated customers write feedback, induce metrics from half of it, and score them on the rest.

    Sentences merge while their mean similarity is at least `threshold`; the sweep tries `thresholds` too.
    Similarity is by TF-IDF, or by the sentence-transformers `model` (a name or a folder). With
    `from_log`, the feedback is on the dialogues of a log, which needs `catalog` if it holds none.
    """
    seed, customers = check_count("seed", seed), check_count("customers", customers, 2, MAX_CUSTOMERS)
    threshold = check_number("threshold", threshold, 0, 1)
    swept = sorted({threshold, *(check_number("threshold", value, 0, 1) for value in thresholds)})
    similarity = Similarity(model, progress)
    dialogues: dict[str, Iterable[Dialogue]]
    shop: GardenShopEnv | Log
    if from_log is None:
        shop = GardenShopEnv("garden" if catalog is None else catalog, population, max_turns=max_turns)
        require_v0(shop.rules, "simulated feedback")
        named = named_agents(AGENTS if agents is None else agents)
        dialogues = {name: _play(shop, name, named[name], customers, seed, progress) for name in named}
        notes = []
    elif agents is None:
        shop = load_log(from_log, catalog=catalog)
        require_v0(shop.rules, "simulated feedback")
        finished, unfinished = finished_dialogues(shop)
        dialogues, notes = _by_agent(finished), log_notes(shop) + unfinished
    else:
        raise InputError("a log brings its own agents: give either agents or a log")

    corpus, rng = collect_feedback(dialogues, seed), np.random.default_rng(seed)
    held_out = corpus.held_out[corpus.dialogue]
    if held_out.all() or not held_out.any():
        raise InputError("there is too little feedback to induce metrics and score them: use more dialogues")
    rows = sample_rows(np.flatnonzero(~held_out), rng)
    if len(rows) < (~held_out).sum():
        notes.append(f"The metrics were induced from a random {MAX_CLUSTERED:,} of the inducing sentences.")
    sweep = _Sweep(corpus, rows, similarity, rng)
    points = {}
    for done, value in enumerate(swept):
        progress("sweeping θ", done, len(swept))
        points[value] = sweep.score(value)
    chosen = MetricSet(sweep.induction, threshold)
    metrics = _metrics(sweep.induction, chosen)
    return FeedbackStudy(
        catalog=shop.catalog,
        population=shop.population,
        seed=seed,
        method=similarity.name,
        inducing=len(rows),
        held_out=int(held_out.sum()),
        copies=int(sweep.copied[held_out].sum()),
        metrics=metrics,
        score=points[threshold],
        sweep=tuple(points.values()),
        profiles=chosen.profiles([metric.name for metric in metrics]),
        notes=tuple(notes),
    )


class _Sweep:
    """The induction on `rows`, and a second one that is denied a random half of each topic's phrasings."""

    def __init__(self, corpus: Corpus, rows: Ints, similarity: Similarity, rng: np.random.Generator) -> None:
        def induce(rows: Ints) -> Induction:
            encode = similarity.fit([corpus.texts[row] for row in rows])
            return Induction(corpus, encode(corpus.texts), rows)

        self.induction = induce(rows)
        inducing = {corpus.texts[row] for row in rows}
        self.copied = np.array([text in inducing for text in corpus.texts])
        denied = np.array([rng.permutation(len(PHRASINGS[topic])) % 2 == 1 for topic in TOPICS])
        unseen = denied[corpus.topic, corpus.phrasing]
        self._unseen = unseen & corpus.held_out[corpus.dialogue]
        seen = rows[~unseen[rows]]
        self._narrow = induce(seen) if len(seen) else None

    def score(self, threshold: float) -> SweepPoint:
        unseen = MetricSet(self._narrow, threshold).coverage(self._unseen) if self._narrow else math.nan
        return MetricSet(self.induction, threshold).score(self.copied, unseen)


def _play(
    env: GardenShopEnv, name: str, agent: Agent, customers: int, seed: int, progress: Progress
) -> Iterator[Dialogue]:
    # Built now and played later, so that a misspelt agent is refused before any dialogue.
    policy = Shop.of(env).policy(agent)

    def played() -> Iterator[Dialogue]:
        for dialogue, _ in Player(Caller(policy, name)).run(env, customers, seed):
            progress(f"sampling {name}", dialogue.episode, customers)
            yield dialogue

    return played()


def _by_agent(finished: Iterable[Dialogue]) -> dict[str, Iterable[Dialogue]]:
    dialogues: dict[str, list[Dialogue]] = {}
    for dialogue in finished:
        dialogues.setdefault(dialogue.agent, []).append(dialogue)
    return dict(dialogues)


def _metrics(induction: Induction, found: MetricSet) -> tuple[Metric, ...]:
    texts = [induction.corpus.texts[row] for row in induction.rows]
    descriptions = describe(texts, induction.vectors[induction.rows], found.members)
    return tuple(
        Metric(
            name=name,
            about=TOPICS[about],
            size=int(votes.sum()),
            purity=float(votes.max() / votes.sum()),
            keywords=keywords,
            examples=examples,
        )
        for (name, keywords, examples), about, votes in zip(
            descriptions, found.about, found.votes, strict=True
        )
    )
