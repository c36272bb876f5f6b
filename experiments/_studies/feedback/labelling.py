"""A language model says what behaviour each sentence is about and with what sign, and names the themes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from garden_gym import InputError
from garden_gym._io.tables import tidy
from garden_gym._support import describe_exception, require
from garden_gym._text import Chat, Messages
from garden_gym._text.parser import spoken_part
from garden_gym.agents import LocalModel

from ..._evaluate import Progress
from .tokens import has_words
from .vectors import Encoder, Similarity, Vectors

SIGNS = ("positive", "negative", "neutral")

# An instruction, then examples and their replies in turn. A local model reads them only once.
_LABEL = (
    "You label customers' feedback. Say in a few general words what the assistant or service did, then | "
    "and whether the customer finds it positive, negative or neutral.",
    *("My parcel turned up a week after the date they gave", "delivers late | negative"),
    *("Sorted my refund without any fuss", "solves problems easily | positive"),
    *("I was shopping for my aunt", "gives background | neutral"),
    *("Ads popping up all over the place!", "shows too many ads | negative"),
    *("Nice that someone was there at 3 am", "is always available | positive"),
    *("Why on earth does it want my passport number?", "asks for private data | negative"),
)
_NAME = (
    "Name the theme that these customers' comments share, in a few words, after 'Name:'.",
    *("- My parcel was a week late\n- Still waiting for the courier", "Name: Late delivery"),
    *("- Sorted my refund without any fuss\n- Returning it was simple", "Name: Easy returns"),
)
_LABEL_REPLY = re.compile(rf"([^|\n]{{1,100}})\| *({'|'.join(SIGNS)})\.?", re.IGNORECASE | re.ASCII)
_NAME_REPLY = re.compile(r"Name: *(.{1,70})", re.IGNORECASE)
_LONGEST_SENTENCE = 1_000
_FAILURES_IN_A_ROW = 10  # Then the server is taken to be down, rather than waited for at each sentence.


class Label(NamedTuple):
    """What a sentence is about. Without a `sign`, the `behaviour` is the sentence itself."""

    behaviour: str
    sign: str | None = None


def by_behaviour(similarity: Similarity, sample: Sequence[str], labels: Mapping[str, Label]) -> Encoder:
    """An encoder of sentences' behaviours. Each sign has its own dimensions, so no two signs are alike."""
    encode = similarity.fit([labels[text].behaviour for text in sample])
    sparse = require("scipy.sparse", "studies")

    def signed(texts: Sequence[str]) -> Vectors:
        behaviours, signs = zip(*(labels[text] for text in texts), strict=True)
        vectors = encode(behaviours)
        parts = [sparse.diags([s == sign for s in signs], dtype="f4") @ vectors for sign in (*SIGNS, None)]
        return sparse.hstack(parts, "csr") if sparse.issparse(vectors) else np.hstack(parts)

    return signed


class Labeller:
    """Asks `chat`, and `counts` what became of each distinct sentence and each name."""

    def __init__(self, chat: Chat, progress: Progress) -> None:
        if not callable(chat):
            raise InputError(f"chat must be a callable from messages to text, not {chat!r:.80}")
        self._chat, self._progress, self._failures = chat, progress, 0
        self._first: dict[str, str] = {}
        self.counts = dict.fromkeys(("labelled", "unreadable", "failed", "named", "unnamed"), 0)

    def label(self, texts: Sequence[str]) -> dict[str, Label]:
        """A label for each distinct sentence."""
        labels = {text: Label(text) for text in texts}
        for done, text in enumerate(labels):
            self._progress("labelling sentences", done, len(labels))
            reply = self._ask(_LABEL, text[:_LONGEST_SENTENCE])
            if reply is None:
                self.counts["failed"] += 1
            elif (read := _LABEL_REPLY.fullmatch(reply)) and has_words(behaviour := tidy(read[1])):
                labels[text] = Label(behaviour, read[2].lower())
                self.counts["labelled"] += 1
            else:
                self._first.setdefault("unreadable reply", repr(reply))
                self.counts["unreadable"] += 1
        return labels

    def name(self, themes: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
        """A name for each theme from its examples, or else the name that it has."""
        names = []
        for done, (name, examples) in enumerate(themes):
            self._progress("naming themes", done, len(themes))
            listed = "\n".join(f"- {example[:_LONGEST_SENTENCE]}" for example in examples)
            read = _NAME_REPLY.fullmatch(self._ask(_NAME, listed) or "")
            own = tidy(read[1]) if read else ""
            self.counts["named" if has_words(own) else "unnamed"] += 1
            names.append(own if has_words(own) else name)
        return names

    def notes(self) -> Iterator[str]:
        """Whose the labels are, and where the model gave none."""
        counts = self.counts
        if counts["labelled"] or counts["named"]:
            yield "Behaviours, signs and names are model-labelled: check them against the examples."
        if counts["unreadable"] or counts["failed"]:
            yield (
                f"Distinct sentences kept as written, without a sign: {counts['unreadable']:,} for an "
                f"unreadable reply, and {counts['failed']:,} for a failed call."
            )
        if counts["unnamed"]:
            yield f"Themes named by a sentence of theirs, as the model gave no name: {counts['unnamed']}."
        yield from (f"The first {kind}: {text:.300}" for kind, text in self._first.items())
        if self._failures == _FAILURES_IN_A_ROW:
            yield f"After {_FAILURES_IN_A_ROW} failures in a row, the model was asked no more."

    def _ask(self, task: Sequence[str], text: str) -> str | None:
        """The reply without its thoughts, or None if the call failed."""
        if self._failures == _FAILURES_IN_A_ROW:
            return None
        roles = ("system", *("user", "assistant") * len(task))
        messages = [{"role": role, "content": said} for role, said in zip(roles, (*task, text), strict=False)]
        try:
            reply: object = self._chat(messages)
        except InputError:  # A wrong key or name, which no further call would cure
            raise
        except Exception as error:
            self._first.setdefault("failure", describe_exception(error))
            self._failures += 1
            return None
        self._failures = 0
        spoken = (spoken_part(reply) or "").strip() if isinstance(reply, str) else ""
        return self._signed(messages, spoken) if task is _LABEL else spoken

    def _signed(self, messages: Messages, reply: str) -> str:
        """A local model's behaviour with the sign that it finds likeliest, whatever it wrote after it."""
        if not isinstance(self._chat, LocalModel):
            return reply
        behaviour = re.split(r"[|\n]", reply)[0].strip()
        return self._chat.choose(messages, [f"{behaviour} | {sign}" for sign in SIGNS])
