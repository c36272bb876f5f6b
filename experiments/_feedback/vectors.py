"""Sentences as unit vectors, whose dot product is their similarity."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from garden_gym import InputError
from garden_gym._errors import require
from garden_gym._files import StrPath

from .._evaluation import Progress
from .words import terms

Vectors = Any
"""A row for each sentence: a NumPy array or a SciPy sparse matrix."""
Encoder = Callable[[Sequence[str]], Vectors]

TF_IDF = "tf-idf"

_BATCH = 512


def fit_encoder(inducing: Sequence[str], model: StrPath | None, progress: Progress) -> Encoder:
    """TF-IDF with the vocabulary and weights of `inducing`, or the embeddings of a model."""
    if model is not None:
        return _Embedder(os.fspath(model), progress)
    vectorizer = require("sklearn.feature_extraction.text", "studies").TfidfVectorizer
    encoder: Encoder = vectorizer(analyzer=terms, dtype=np.float32).fit(inducing).transform
    return encoder


def method_name(model: StrPath | None) -> str:
    """For headings and results."""
    return TF_IDF if model is None else os.fspath(model)


def dense(vectors: Vectors) -> Any:
    """An array, whichever kind of matrix it was."""
    return vectors.toarray() if hasattr(vectors, "toarray") else np.asarray(vectors)


class _Embedder:
    def __init__(self, name: str, progress: Progress) -> None:
        progress("loading the model", 0, 1)
        self._model, self._progress = load_model(name), progress

    def __call__(self, texts: Sequence[str]) -> Vectors:
        rows = {text: row for row, text in enumerate(sorted(set(texts), key=lambda text: (len(text), text)))}
        distinct, parts = list(rows), []
        for start in range(0, len(distinct), _BATCH):
            self._progress("embedding", start, len(distinct))
            batch = distinct[start : start + _BATCH]
            parts.append(self._model.encode(batch, normalize_embeddings=True, show_progress_bar=False))
        return np.concatenate(parts)[[rows[text] for text in texts]]


@lru_cache(maxsize=1)
def load_model(name: str) -> Any:
    """A sentence-transformers model, from a folder or by its name on the Hugging Face Hub."""
    path = os.path.expanduser(name)
    if not name.strip() or (not os.path.isdir(path) and (name[0] in "./~" or os.path.exists(path))):
        raise InputError(f"{name!r:.200} is not a folder: give a model's folder, or its name")
    library = require("sentence_transformers", "embeddings")
    try:
        return library.SentenceTransformer(path)
    except Exception as error:  # The hub, transformers and torch each raise their own kinds.
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise InputError(
            f"cannot load the model {name!r:.200} ({cause:.200}): give the folder or the name of a "
            "sentence-transformers model, such as sentence-transformers/all-MiniLM-L6-v2"
        ) from error
