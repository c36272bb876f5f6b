"""Metrics induced from part of a corpus, and how well they account for the rest."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from garden_gym._support import Ints

from .clustering import NOWHERE, Dendrogram
from .corpus import Corpus
from .phrasings import TOPICS
from .results import Profile, SweepPoint
from .vectors import Vectors


class Induction:
    """A tree over the sentences in `rows`. `vectors` holds every sentence of the corpus."""

    def __init__(self, corpus: Corpus, vectors: Vectors, rows: Ints) -> None:
        self.corpus, self.vectors, self.rows = corpus, vectors, rows
        self.tree = Dendrogram(vectors[rows])


class MetricSet:
    """The metrics of one threshold. Topics play no part in finding them, only in judging them."""

    def __init__(self, induction: Induction, threshold: float) -> None:
        corpus, clusters = induction.corpus, induction.tree.cut(threshold)
        self.corpus, self.threshold, self.members = corpus, threshold, clusters.labels
        inside = self.members != NOWHERE
        self.votes = np.zeros((clusters.count, len(TOPICS)), dtype=np.int64)
        np.add.at(self.votes, (self.members[inside], corpus.topic[induction.rows[inside]]), 1)
        self.about: Ints = self.votes.argmax(axis=1)
        self.landed = clusters.place(induction.vectors)
        self.landed_topic: Ints = np.append(self.about, NOWHERE)[self.landed]
        self.covered: NDArray[np.bool_] = self.landed_topic == corpus.topic

    def coverage(self, sentences: NDArray[np.bool_]) -> float:
        """The share of these sentences that land in a metric about their own topic."""
        return _share(int(self.covered[sentences].sum()), int(sentences.sum()))

    def score(self, copied: NDArray[np.bool_], coverage_unseen: float) -> SweepPoint:
        """The figures on the held-out dialogues. `copied` marks the sentences that equal an inducing one."""
        corpus, count = self.corpus, len(self.about)
        held_out = corpus.held_out[corpus.dialogue]
        duplicates = count - len(set(self.about.tolist()))
        # A dialogue has one sentence a topic at most, so each covered sentence matches one trait.
        covered = int(self.covered[held_out].sum())
        traits = int(corpus.happened[corpus.held_out].sum(axis=0)[self.about].sum())
        return SweepPoint(
            threshold=self.threshold,
            metrics=count,
            duplicates=duplicates,
            covered=covered,
            traits=traits,
            coverage=self.coverage(held_out),
            coverage_not_copied=self.coverage(held_out & ~copied),
            coverage_unseen=coverage_unseen,
            duplicate_share=_share(duplicates, count),
            redundancy=_share(traits - covered, traits),
        )

    def profiles(self, names: list[str]) -> tuple[Profile, ...]:
        """Each agent's profile, over all of its dialogues."""
        corpus = self.corpus
        by_metric = self._dialogues(self.landed, len(names))
        by_topic = self._dialogues(self.landed_topic, len(TOPICS))
        return tuple(
            Profile(
                agent=name,
                dialogues=int((corpus.agent == agent).sum()),
                successes=int(corpus.succeeded[corpus.agent == agent].sum()),
                counts=dict(zip(names, by_metric[agent].tolist(), strict=True)),
                topic_counts=dict(zip(TOPICS, by_topic[agent].tolist(), strict=True)),
            )
            for agent, name in enumerate(corpus.agents)
        )

    def _dialogues(self, labels: Ints, count: int) -> Ints:
        """For each agent and label, the dialogues that have a sentence with that label."""
        corpus = self.corpus
        pairs = np.unique(np.column_stack([corpus.dialogue, labels])[labels != NOWHERE], axis=0)
        counts = np.zeros((len(corpus.agents), count), dtype=np.int64)
        np.add.at(counts, (corpus.agent[pairs[:, 0]], pairs[:, 1]), 1)
        return counts


def _share(part: int, whole: int) -> float:
    return part / whole if whole else math.nan
