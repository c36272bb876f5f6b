"""A name and examples for each cluster of sentences."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from garden_gym._arrays import Ints

from .vectors import Vectors, dense
from .words import is_unspaced, stem, stop_words, terms, words

_EXAMPLES = 3
_NAME_PARTS = 3
_LONGEST_PHRASE = 3
_LONGEST_PART = 40


class Description(NamedTuple):
    """A cluster's most distinctive phrases, and its most typical sentences."""

    name: str
    examples: tuple[str, ...]


def describe(texts: Sequence[str], vectors: Vectors, labels: Ints) -> list[Description]:
    """Describe clusters 0, 1, ... of `labels`. No two get the same name."""
    phrases = [dict.fromkeys(_phrases(text)) for text in texts]
    everywhere = Counter(phrase for own in phrases for phrase in own)
    descriptions, taken = [], Counter[str]()
    for cluster in range(int(labels.max(initial=-1)) + 1):
        rows = np.flatnonzero(labels == cluster)
        examples = _examples([texts[row] for row in rows], vectors[rows])
        inside = Counter(phrase for row in rows for phrase in phrases[row])
        name = _name(inside, everywhere) or examples[0][:_LONGEST_PART]
        taken[name] += 1
        descriptions.append(Description(name if taken[name] == 1 else f"{name} ({taken[name]})", examples))
    return descriptions


def _phrases(text: str) -> Iterator[str]:
    """Runs of words that neither start nor end with a stop word."""
    found, skipped = words(text)[:200], stop_words()
    for start, first in enumerate(found):
        if first not in skipped:
            phrase = ""
            for word in found[start : start + _LONGEST_PHRASE]:
                overlaps = is_unspaced(word) and phrase.endswith(word[0])
                phrase = phrase + word[1:] if overlaps else f"{phrase} {word}".lstrip()
                if word not in skipped and len(phrase) <= _LONGEST_PART:
                    yield phrase


def _name(inside: Counter[str], everywhere: Counter[str]) -> str:
    """The phrases that are frequent in the cluster and rare outside it. Longer ones read better."""

    def merit(phrase: str) -> float:
        length = len(words(phrase)) if inside[phrase] > 1 else 1
        return float(inside[phrase] * (inside[phrase] / everywhere[phrase]) ** 0.5 * length**0.7)

    parts, used = list[str](), set[str]()
    ranked = sorted(inside, key=merit, reverse=True)
    for phrase in ranked:
        if len(parts) == _NAME_PARTS or merit(phrase) < merit(ranked[0]) / 4:
            break
        stems = {stem(word) for word in words(phrase) if word not in stop_words()}
        if used.isdisjoint(stems):
            parts.append(phrase)
            used |= stems
    return ", ".join(parts)


def _examples(texts: Sequence[str], vectors: Vectors) -> tuple[str, ...]:
    """The sentences nearest to the mean, passing over near copies of those already chosen."""
    typical = dense(vectors @ dense(vectors.mean(axis=0)).ravel())
    chosen: dict[str, set[str]] = {}
    for row in np.argsort(-typical.round(5), kind="stable"):
        own = set(terms(texts[row]))
        if all(len(own & other) < 0.5 * len(own | other) for other in chosen.values()):
            chosen[texts[row]] = own
            if len(chosen) == _EXAMPLES:
                break
    return tuple(chosen)
