"""Average-linkage clustering, in memory that does not grow with the square of the input.

The tree is built on a sample, and the other sentences are placed a block at a time. The mean similarity
of a sentence to a cluster's members is its dot product with their mean vector.
"""

from __future__ import annotations

import numpy as np

from garden_gym._support import Ints, require

from .vectors import Vectors, dense

MAX_CLUSTERED = 5_000
"""The most sentences in a tree. Their similarities take 100 MB."""
THRESHOLDS = tuple(step / 100 for step in (*range(1, 50), *range(50, 95, 5)))
MIN_SIZE = 2
NOWHERE = -1

_ROUNDING = 1e-5  # Vectors are float32, and equal sentences must merge at a threshold of 1.
_BLOCK = 2_000


def sample_rows(rows: Ints, rng: np.random.Generator) -> Ints:
    """The rows, or as many of them as a tree may hold."""
    return rows if len(rows) <= MAX_CLUSTERED else np.sort(rng.choice(rows, MAX_CLUSTERED, replace=False))


class Dendrogram:
    """The merges of some sentences, which can be cut at any threshold."""

    def __init__(self, vectors: Vectors) -> None:
        self._vectors, self._hierarchy = vectors, require("scipy.cluster.hierarchy", "studies")
        self._merges = None
        if vectors.shape[0] > 1:
            squareform = require("scipy.spatial.distance", "studies").squareform
            distances = 1 - squareform(dense(vectors @ vectors.T), checks=False)
            self._merges = self._hierarchy.linkage(distances.clip(min=0), "average")

    def cut(self, threshold: float, min_size: int = MIN_SIZE) -> Clusters:
        """Merge while the mean similarity is at least `threshold`, and drop the clusters that stay small."""
        found = np.zeros(self._vectors.shape[0], dtype=np.int64)
        if self._merges is not None:
            found = self._hierarchy.fcluster(self._merges, 1 - threshold + _ROUNDING, "distance") - 1
        sizes = np.bincount(found)
        kept = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= min_size)]
        numbers = np.full(len(sizes), NOWHERE)
        numbers[kept] = np.arange(len(kept))
        return Clusters(self._vectors, numbers[found], threshold)


class Clusters:
    """Clusters numbered from the largest. `labels` has the cluster of each clustered sentence, or NOWHERE."""

    def __init__(self, vectors: Vectors, labels: Ints, threshold: float) -> None:
        self._vectors, self.labels, self.threshold = vectors, labels, threshold
        self.count = int(labels.max(initial=NOWHERE)) + 1
        members = np.flatnonzero(labels != NOWHERE)
        shares = (1 / np.bincount(labels[members])[labels[members]]).astype(np.float32)
        matrix = require("scipy.sparse", "studies").csr_matrix
        self._means = matrix((shares, (labels[members], members)), (self.count, len(labels))) @ vectors

    def explained(self, top: int) -> float:
        """The share of the clustered sentences' variance that the `top` largest clusters account for."""
        centre = dense(self._vectors.mean(axis=0)).ravel()
        variance = 1 - float(centre @ centre)
        sizes = np.bincount(self.labels[self.labels != NOWHERE])[:top]
        between = float(sizes @ np.square(dense(self._means[:top]) - centre).sum(axis=1)) / len(self.labels)
        return between / variance if variance > 100 * _ROUNDING else 0.0

    def place(self, vectors: Vectors) -> Ints:
        """For each sentence, the cluster with the highest mean similarity, if that reaches the threshold."""
        return self._nearest(vectors, self._means, np.arange(self.count))

    def follow_neighbours(self, vectors: Vectors) -> Ints:
        """For each sentence, the cluster of the most similar clustered one, if that reaches the threshold.

        This keeps the clusters' shares, whereas `place` drains a large, loose cluster into small, tight ones.
        """
        return self._nearest(vectors, self._vectors, self.labels)

    def _nearest(self, vectors: Vectors, targets: Vectors, target_labels: Ints) -> Ints:
        labels = np.full(vectors.shape[0], NOWHERE)
        for start in range(0, len(labels) if self.count else 0, _BLOCK):
            similar = dense(vectors[start : start + _BLOCK] @ targets.T)
            near = similar.max(axis=1) >= self.threshold - _ROUNDING
            labels[start : start + _BLOCK] = np.where(near, target_labels[similar.argmax(axis=1)], NOWHERE)
        return labels
