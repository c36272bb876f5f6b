"""Simulated feedback on many dialogues, as arrays."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from garden_gym import Dialogue
from garden_gym._support import Ints

from .phrasings import TOPICS, VOICED, voice, what_happened


@dataclass(frozen=True, kw_only=True)
class Corpus:
    """`texts` to `dialogue` have an entry for each sentence, and the later arrays one for each dialogue."""

    agents: tuple[str, ...]
    texts: list[str]
    topic: Ints
    phrasing: Ints
    dialogue: Ints
    agent: Ints
    held_out: NDArray[np.bool_]
    succeeded: NDArray[np.bool_]
    happened: NDArray[np.bool_]
    """A column for each topic."""


def collect_feedback(dialogues: Mapping[str, Iterable[Dialogue]], seed: int) -> Corpus:
    """Let each agent's customers write. Every second customer is held out, with all that they write."""
    texts, sentences, visits = [], [], list[list[int]]()
    for agent, (name, own) in enumerate(dialogues.items()):
        # Seeded by name, so that an agent's feedback is the same in any company.
        rng = np.random.default_rng([seed, zlib.crc32(name.encode(errors="replace"))])
        for customer, dialogue in enumerate(own):
            happened = what_happened(dialogue)
            for topic in happened:
                if rng.random() < VOICED:
                    remark = voice(dialogue, topic, rng)
                    texts.append(remark.text)
                    sentences.append((TOPICS.index(topic), remark.phrasing, len(visits)))
            visits.append([agent, customer % 2, _succeeded(dialogue), *(t in happened for t in TOPICS)])
    by_sentence, by_dialogue = np.array(sentences, dtype=np.int64).reshape(-1, 3), np.array(visits)
    return Corpus(
        agents=tuple(dialogues),
        texts=texts,
        topic=by_sentence[:, 0],
        phrasing=by_sentence[:, 1],
        dialogue=by_sentence[:, 2],
        agent=by_dialogue[:, 0],
        held_out=by_dialogue[:, 1] == 1,
        succeeded=by_dialogue[:, 2] == 1,
        happened=by_dialogue[:, 3:] == 1,
    )


def _succeeded(dialogue: Dialogue) -> bool:
    if dialogue.outcome is not None:
        return dialogue.outcome.success
    return bool(dialogue.right)
