"""Judges that score a dialogue from its transcript alone."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain

import numpy as np

from garden_gym import Dialogue, InputError, load_catalog
from garden_gym._core import (
    GOODBYE_IMPATIENT,
    GOODBYE_OUT_OF_TURNS,
    NOT_UNDERSTOOD,
    PLAN_HEARD,
    offer_words,
    opening_words,
    printable,
    reply_words,
    unsure_reply,
)
from garden_gym._io.shops import CatalogSource
from garden_gym._support import check_number, unknown_name

ZERO_SHOT_WEIGHTS = {"agrees": 1.0, "left": -1.0, "courtesy": 0.1, "utterances": 0.1}
MIN_RATED = 10

_COURTESY = re.compile(r"\b(?:please|thanks|thank you|gladly|kindly)\b", re.IGNORECASE)
_GOODBYES = GOODBYE_IMPATIENT, GOODBYE_OUT_OF_TURNS


class TranscriptJudge:
    """A weighted sum of four features of a transcript. Call it with the text.

    The features: the recommendation `agrees` with all that the customer said; the customer `left`;
    the agent's `courtesy` words; its `utterances`. The default weights are the zero-shot judge's,
    and a feature left out of `weights` weighs 0. The catalog tells the judge what each item is like.
    It reads the transcripts of the v0 rules.
    """

    def __init__(
        self,
        catalog: CatalogSource = "garden",
        *,
        weights: Mapping[str, float] | None = None,
        intercept: float = 0.0,
    ) -> None:
        self.catalog = load_catalog(catalog)
        self.intercept = check_number("intercept", intercept, -math.inf)
        self.weights = dict.fromkeys(ZERO_SHOT_WEIGHTS, 0.0)
        for feature, weight in (ZERO_SHOT_WEIGHTS if weights is None else weights).items():
            if feature not in self.weights:
                raise unknown_name("feature", feature, self.weights)
            self.weights[feature] = check_number(f"the weight of {feature}", weight, -math.inf)

    @classmethod
    def calibrated(cls, dialogues: Iterable[Dialogue]) -> TranscriptJudge:
        """The judge fitted by least squares to the dialogues' satisfaction, or else their ratings."""
        rated = [dialogue for dialogue in dialogues if true_score(dialogue) is not None]
        if len(rated) < MIN_RATED:
            raise InputError(f"calibration needs at least {MIN_RATED} rated dialogues, not {len(rated)}")
        for dialogue in rated:
            require_v0_transcripts(dialogue.rules)
        reader = cls(rated[0].catalog)
        features = np.array([list(reader.features(dialogue.transcript()).values()) for dialogue in rated])
        scores = np.array([true_score(dialogue) for dialogue in rated])
        # Centring gives no weight to a feature that never varied.
        weights = np.linalg.lstsq(features - features.mean(axis=0), scores - scores.mean(), rcond=None)[0]
        return cls(
            reader.catalog,
            weights=dict(zip(ZERO_SHOT_WEIGHTS, weights.tolist(), strict=True)),
            intercept=float(scores.mean() - features.mean(axis=0) @ weights),
        )

    def __call__(self, transcript: str) -> float:
        """The score."""
        return self.intercept + sum(self.weights[k] * v for k, v in self.features(transcript).items())

    def features(self, transcript: str) -> dict[str, float]:
        """The four features of text in the form of `Dialogue.transcript()`."""
        lines = [line.partition(": ")[::2] for line in transcript.strip().split("\n")]
        agent = [words for speaker, words in lines if speaker == "Agent"]
        customer = [words for speaker, words in lines if speaker == "Customer"]
        if not customer:
            raise InputError('a transcript has lines that start with "Customer: " and "Agent: "')
        offered = self._offers.get(agent[-1], ()) if lines[-1][0] == "Agent" else ()
        return {
            "agrees": float(any(self._agrees(combination, customer) for combination in offered)),
            "left": float(customer[-1].endswith(_GOODBYES)),
            "courtesy": float(sum(len(_COURTESY.findall(words)) for words in agent)),
            "utterances": float(len(agent)),
        }

    def __repr__(self) -> str:
        return f"TranscriptJudge({self.catalog!r}, weights={self.weights}, intercept={self.intercept})"

    @cached_property
    def _offers(self) -> dict[str, set[int]]:
        """The combinations that each recommendation may mean: items can share a name."""
        offers: dict[str, set[int]] = {}
        for item, combination in enumerate(self.catalog.combination_of.tolist()):
            for courteous in (False, True):
                words = offer_words(self.catalog, item, courteous=courteous)
                offers.setdefault(printable(words), set()).add(combination)
        return offers

    def _agrees(self, combination: int, said: list[str]) -> bool:
        """Whether someone who wants this combination could truthfully have said every line.

        Writing what they would say, instead of parsing what was said, copes with any catalog's names.
        """
        catalog, values = self.catalog, self.catalog.combinations[combination].tolist()
        if not self._could_open(values, said[0]):
            return False
        for line in set(said[1:]) - {PLAN_HEARD, NOT_UNDERSTOOD}:
            named = [value for value in values if printable(catalog.value_names[value]) in line]
            truthful = (
                reply_words(catalog, answer, added, repeated=repeated)
                for answer in named
                for added in (None, *named)
                for repeated in (False, True)
            )
            unsure = (unsure_reply(catalog, added) for added in (None, *named))
            if line not in map(printable, chain(truthful, unsure)):
                return False
        return True

    def _could_open(self, values: list[int], line: str) -> bool:
        catalog, padded = self.catalog, f"{line[:-1]} "
        names = [printable(catalog.value_names[value]) for value in values]
        clauses = [printable(f" whose {a} is {n} ") for a, n in zip(catalog.attributes, names, strict=True)]
        for marks in (clauses, [f" {name} " for name in names]):
            stated = tuple(value for value, mark in zip(values, marks, strict=True) if mark in padded)
            if printable(opening_words(catalog, stated)) == line:
                return True
        return False


def require_v0_transcripts(rules: str) -> None:
    """The built-in judges would misread a correction, a refusal or the shelf."""
    if rules != "v0":
        raise InputError("the built-in judges read v0 transcripts only: under v1, name your own with --judge")


def true_score(dialogue: Dialogue) -> float | None:
    """What a judge should have said: the satisfaction of a simulated customer, or else the rating."""
    return dialogue.rating if dialogue.outcome is None else dialogue.outcome.satisfaction
