"""Metrics induced from feedback that has no labels, and how they relate to groups and scores."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from garden_gym import InputError
from garden_gym._io.tables import is_missing
from garden_gym._support import Floats, Ints, StrPath, check_count, check_number

from ..._evaluate import Progress, no_progress
from ..._output import stamp
from ..._statistics import Interval, estimate
from .clustering import MAX_CLUSTERED, NOWHERE, THRESHOLDS, Dendrogram, sample_rows
from .naming import describe
from .tokens import has_words, looks_english, sentences
from .vectors import ENGLISH_MODEL, MULTILINGUAL_MODEL, TF_IDF, Similarity

DEFAULT_TOP = 12
MAX_TOP = 200
MAX_GROUPS = 200
MAX_SENTENCES = 1_000_000

_BLOCK = 10_000
_LARGE_THEME = 100  # Distinct sentences


@dataclass(frozen=True, kw_only=True)
class Relation:
    """The mean score of the `count` scored entries with a theme, and its difference from the others'."""

    count: int
    mean: float
    difference: float
    interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class Theme:
    """A metric that `count` entries trigger. `group_counts` splits them by group."""

    name: str
    count: int
    share: float
    keywords: tuple[str, ...]
    examples: tuple[str, ...]
    group_counts: Mapping[str, int]
    scores: Mapping[str, Relation]


@dataclass(frozen=True, kw_only=True)
class Cut:
    """A threshold's clusters. The `top` largest hold the share `placed` of the clustered sentences, and
    account for the share `explained` of their variance."""

    threshold: float
    clusters: int
    placed: float
    explained: float


@dataclass(frozen=True, kw_only=True)
class Themes:
    """The `metrics` of some feedback, from the most frequent.

    `entries` counts the texts that are not blank, and `groups` splits them. `placed` is the share of them
    that trigger a metric. `triggered` has the metrics' names for every text that was given, in order.
    """

    method: str
    seed: int
    threshold: float
    entries: int
    sentences: int
    placed: float
    metrics: tuple[Theme, ...]
    groups: Mapping[str, int]
    sweep: tuple[Cut, ...]
    notes: tuple[str, ...]
    triggered: tuple[tuple[str, ...], ...] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Plain data without `triggered`, as `garden-gym metrics --json` prints it."""
        plain = ("method", "threshold", "entries", "sentences", "placed")
        return stamp(None, None, self.seed) | {
            **{name: getattr(self, name) for name in plain},
            "metrics": [asdict(metric) for metric in self.metrics],
            "groups": dict(self.groups),
            "sweep": [asdict(cut) for cut in self.sweep],
            "notes": list(self.notes),
        }


def induce_metrics(
    feedback: Iterable[str | None],
    *,
    groups: Iterable[object] | None = None,
    scores: Mapping[str, Iterable[float | None]] | None = None,
    threshold: float | None = None,
    top: int = DEFAULT_TOP,
    model: StrPath | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Themes:
    """Find the `top` most frequent themes in free text, sentence by sentence.

    `groups` and each of `scores` have a value for every text; None and NaN are missing. Without a
    `threshold`, the one is chosen at which the themes explain and hold most. Similarity is by TF-IDF, or
    by the sentence-transformers `model` (a name or a folder).
    """
    top, seed = check_count("top", top, 1, MAX_TOP), check_count("seed", seed)
    if threshold is not None:
        threshold = check_number("threshold", threshold, 0, 1)
    if isinstance(feedback, str):
        raise InputError("feedback must be a list of texts, not one text")
    given = list(feedback)
    texts, entry_of = _split(given)
    written = np.bincount(entry_of, minlength=len(given)) > 0
    members = {} if groups is None else _group_members(list(groups), written)
    columns = {name: _score_column(name, values, written) for name, values in (scores or {}).items()}

    rows = sample_rows(np.arange(len(texts)), np.random.default_rng(seed))
    sample = [texts[row] for row in rows]
    similarity = Similarity(model, progress)
    encode = similarity.fit(sample)
    vectors = encode(sample)
    progress("clustering", 0, 1)
    tree, min_size = Dendrogram(vectors), min(2, len(sample))
    sweep = tuple(_cut(tree, value, min_size, top) for value in THRESHOLDS)
    if threshold is None:
        threshold = max(
            sweep, key=lambda cut: (round(cut.explained * cut.placed**0.5, 4), cut.threshold)
        ).threshold
    clusters = tree.cut(threshold, min_size)
    label_of = dict(zip(sample, clusters.labels.tolist(), strict=True))
    others = [text for text in dict.fromkeys(texts) if text not in label_of]
    for start in range(0, len(others), _BLOCK):
        progress("placing sentences", start, len(others))
        block = others[start : start + _BLOCK]
        label_of.update(zip(block, clusters.follow_neighbours(encode(block)).tolist(), strict=True))

    described = describe(sample, vectors, np.where(clusters.labels < top, clusters.labels, NOWHERE))
    labels = np.array([label_of[text] for text in texts])
    triggered: list[tuple[str, ...]] = [()] * len(given)
    metrics = []
    for cluster, (name, keywords, examples) in enumerate(described):
        has = np.bincount(entry_of[labels == cluster], minlength=len(given)) > 0
        for entry in np.flatnonzero(has):
            triggered[entry] += (name,)
        metrics.append(
            Theme(
                name=name,
                count=int(has.sum()),
                share=float(has.sum() / written.sum()),
                keywords=keywords,
                examples=examples,
                group_counts={group: int(has[own].sum()) for group, own in members.items()},
                scores={score: _relation(values, has) for score, values in columns.items()},
            )
        )
    largest = len({texts[at] for at in np.flatnonzero(labels == 0).tolist()})
    return Themes(
        method=similarity.name,
        seed=seed,
        threshold=threshold,
        entries=int(written.sum()),
        sentences=len(texts),
        placed=sum(map(bool, triggered)) / int(written.sum()),
        metrics=tuple(sorted(metrics, key=lambda metric: -metric.count)),
        groups={group: len(own) for group, own in members.items()},
        sweep=sweep,
        notes=tuple(_notes(texts, int((~written).sum()), clusters.count, top, similarity.name, largest)),
        triggered=tuple(triggered),
    )


def _split(feedback: list[str | None]) -> tuple[list[str], Ints]:
    """Every sentence that has a word, and the entry that it is from."""
    texts, entries = list[str](), list[int]()
    for entry, text in enumerate(feedback):
        if isinstance(text, str):
            own = [] if is_missing(text) else [part for part in sentences(text) if has_words(part)]
            texts += own
            entries += [entry] * len(own)
        elif text is not None and not (isinstance(text, float) and math.isnan(text)):
            raise InputError(f"feedback must be text or None, but entry {entry} is {text!r:.80}")
        if len(texts) > MAX_SENTENCES:
            raise InputError(f"the feedback is over the limit of {MAX_SENTENCES:,} sentences: use a sample")
    if not texts:
        raise InputError("the feedback is empty: no entry has a word in it; check that the column is right")
    return texts, np.array(entries)


def _group_members(groups: list[object], written: NDArray[np.bool_]) -> dict[str, list[int]]:
    if len(groups) != len(written):
        raise InputError(f"there are {len(written):,} texts but {len(groups):,} groups: give one for each")
    members: dict[str, list[int]] = {}
    for entry in np.flatnonzero(written).tolist():
        group = groups[entry]
        blank = group is None or (isinstance(group, float) and math.isnan(group)) or not str(group).strip()
        members.setdefault("(blank)" if blank else str(group), []).append(entry)
    if len(members) > MAX_GROUPS:
        raise InputError(f"{len(members):,} groups are over the limit of {MAX_GROUPS}: use a coarser column")
    return members


def _score_column(name: str, values: Iterable[float | None], written: NDArray[np.bool_]) -> Floats:
    """The scores, with NaN wherever there is no text to relate them to."""
    try:
        column = np.array(list(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the scores {name!r:.80} must be numbers or None ({error})") from error
    if column.shape != written.shape:
        raise InputError(f"there are {len(written):,} texts but {len(column):,} scores in {name!r:.80}")
    return np.where(written & np.isfinite(column), column, math.nan)


def _cut(tree: Dendrogram, threshold: float, min_size: int, top: int) -> Cut:
    clusters = tree.cut(threshold, min_size)
    placed = float(np.mean((clusters.labels != NOWHERE) & (clusters.labels < top)))
    return Cut(threshold=threshold, clusters=clusters.count, placed=placed, explained=clusters.explained(top))


def _relation(scores: Floats, has: NDArray[np.bool_]) -> Relation:
    inside, outside = estimate(scores[has]), estimate(scores[~has])
    difference, interval = inside.mean - outside.mean, None
    if inside.margin is not None and outside.margin is not None:
        margin = math.hypot(inside.margin, outside.margin)  # Banerjee's interval, for unequal variances
        interval = difference - margin, difference + margin
    count = int(np.isfinite(scores[has]).sum())
    return Relation(count=count, mean=inside.mean, difference=difference, interval=interval)


def _notes(texts: list[str], blank: int, clusters: int, top: int, method: str, largest: int) -> Iterable[str]:
    if blank:
        yield f"Entries without words were left out: {blank:,}."
    if len(texts) > MAX_CLUSTERED:
        yield f"The themes come from a random {MAX_CLUSTERED:,} sentences; all sentences are counted."
    if len(set(texts)) == 1:
        yield "All of the feedback is the same sentence, so there is one theme."
    elif not clusters:
        yield "No two sentences are alike enough for a theme: lower the threshold, or use a model."
    elif clusters > top:
        yield f"These are the {top} largest of {clusters:,} clusters."
    if "multilingual" not in method and not looks_english(texts[:: 1 + len(texts) // 2_000]):
        yield (
            "The feedback does not look English. TF-IDF matches equal words only, and an English model "
            f"misreads it: try the model {MULTILINGUAL_MODEL}."
        )
    elif method == TF_IDF and largest >= _LARGE_THEME:
        yield (
            "TF-IDF sees shared words only, so a large theme can mix praise with complaint, whatever its "
            f"name says. Read its examples, or try the model {ENGLISH_MODEL}."
        )
