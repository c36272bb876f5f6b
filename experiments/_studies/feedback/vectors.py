"""Sentences as unit vectors, whose dot product is their similarity."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from garden_gym._support import StrPath, pretrained, require

from ..._evaluate import Progress
from .tokens import terms

Vectors = Any
"""A row for each sentence: a NumPy array or a SciPy sparse matrix."""
Encoder = Callable[[Sequence[str]], Vectors]

TF_IDF = "tf-idf"
ENGLISH_MODEL = "sentence-transformers/paraphrase-mpnet-base-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_BATCH = 512
_FEWEST_TO_CONTRAST = 30
_REMEMBERED = 20_000


class Similarity:
    """TF-IDF, or the embeddings of a sentence-transformers model."""

    def __init__(self, model: StrPath | None, progress: Progress) -> None:
        self.name = TF_IDF if model is None else os.fspath(model)
        self._model, self._progress = None, progress
        self._known: dict[str, Vectors] = {}
        require("sklearn", "studies")
        if model is not None:
            progress("loading the model", 0, 1)
            self._model = load_model(self.name)

    def fit(self, inducing: Sequence[str]) -> Encoder:
        """An encoder that has learnt from these sentences alone."""
        if self._model is None:
            vectorizer = require("sklearn.feature_extraction.text", "studies").TfidfVectorizer
            encoder: Encoder = vectorizer(analyzer=terms, dtype=np.float32).fit(inducing).transform
            return encoder
        # In a handful of sentences, what they share may be the very theme.
        if len(set(inducing)) < _FEWEST_TO_CONTRAST:
            return self._embed
        project = contrast(self._embed(inducing))
        return lambda texts: project(self._embed(texts))

    def _embed(self, texts: Sequence[str]) -> Vectors:
        assert self._model is not None
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        new = sorted(set(texts).difference(self._known), key=lambda text: (len(text), text))
        for start in range(0, len(new), _BATCH):
            self._progress("embedding", start, len(new))
            batch = new[start : start + _BATCH]
            vectors = self._model.encode(batch, normalize_embeddings=True, show_progress_bar=False)
            self._known.update(zip(batch, vectors, strict=True))
        return np.array([self._known[text] for text in texts], dtype=np.float32)


def contrast(inducing: Vectors) -> Callable[[Vectors], Vectors]:
    """A map under which two sentences are alike if they resemble the same inducing sentences.

    Feedback on one product is all somewhat alike, so the mean is taken away. The cosine of two results is
    the correlation of their dot products with the inducing sentences, in which wording counts for less.
    """
    mean = inducing.mean(axis=0)
    _, spreads, axes = np.linalg.svd(inducing - mean, full_matrices=False)
    normalize = require("sklearn.preprocessing", "studies").normalize
    return lambda vectors: normalize((vectors - mean) @ (axes.T * spreads))


def overlap(texts: Sequence[str], vectors: Vectors) -> float:
    """The mean similarity of a sentence to its nearest. One that was pasted many times counts once."""
    rows = list({text: row for row, text in enumerate(texts)}.values())
    rows = rows[:: 1 + len(rows) // _BATCH]
    similar = dense(vectors[rows] @ vectors.T)
    similar[np.arange(len(rows)), rows] = 0
    return float(similar.max(axis=1).mean())


def dense(vectors: Vectors) -> Any:
    """An array, whichever kind of matrix it was."""
    return vectors.toarray() if hasattr(vectors, "toarray") else np.asarray(vectors)


@lru_cache(maxsize=1)
def load_model(name: str) -> Any:
    """A sentence-transformers model, from a folder or by its name on the Hugging Face Hub."""
    return pretrained(
        name,
        f"a sentence-transformers model, such as {ENGLISH_MODEL}",
        lambda path: require("sentence_transformers", "embeddings").SentenceTransformer(path),
    )
