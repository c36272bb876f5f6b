"""A Bradley-Terry reward model on what a transcript shows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from garden_gym import Dialogue, InputError
from garden_gym._core import posterior
from garden_gym._support import Floats, StrPath, check_count, check_number, read_stored, require

from ..._output import write_json
from ..._shop import require_v0
from ..._statistics import Z_95, Interval

MODEL_FORMAT = "garden-gym-reward-model"
MODEL_VERSION = 1
FEATURES = ("questions", "left", "told", "agrees")

Comparison = tuple[Dialogue, Dialogue, float]
"""Two dialogues, and 1 if the first was preferred, 0 if the second was, or 0.5 for a tie."""


def features(dialogue: Dialogue, *, graded: bool) -> tuple[float, float, float, float]:
    """`FEATURES` of a finished dialogue.

    `agrees` is 0 unless an item was recommended that fits all that the customer said. Then it is 1 or,
    if `graded`, that item's share of the popularity of all that fit: low for a guess, 1 for a sure thing.
    """
    if not isinstance(dialogue, Dialogue) or not dialogue.finished:
        raise InputError("a reward model scores finished Dialogue objects only")
    require_v0(dialogue.rules, "RewardModel")
    catalog, item, agrees = dialogue.catalog, dialogue.recommended, 0.0
    if item is not None:
        replies = (value for turn in dialogue.turns for value in (turn.answer, turn.volunteered))
        said = {*dialogue.opening_ids, *(value for value in replies if value is not None)}
        combination = catalog.combination_of.item(item)
        if said <= set(catalog.combinations[combination].tolist()):
            agrees = (
                posterior(catalog, tuple(sorted(said)), (), 0.0).chance_of(combination) if graded else 1.0
            )
    return float(dialogue.questions), float(dialogue.left), float(dialogue.told), agrees


@dataclass(frozen=True, kw_only=True)
class RewardModel:
    """A weight for each of questions, left, told and agrees. Call it on a dialogue for its reward.

    A difference of rewards is the log-odds of being preferred. `intervals` are 95%, from the curvature
    of the fit, and `pairs` is how many comparisons it had.
    """

    weights: Mapping[str, float]
    intervals: Mapping[str, Interval] = field(default_factory=dict)
    pairs: int = 0
    graded: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Mapping) or set(self.weights) != set(FEATURES):
            raise InputError(f"weights must have a number for each of {', '.join(FEATURES)}, and no more")
        checked = {
            name: check_number(f"the weight of {name}", self.weights[name], -math.inf) for name in FEATURES
        }
        object.__setattr__(self, "weights", checked)
        check_count("pairs", self.pairs)
        if not isinstance(self.graded, bool):
            raise InputError(f"graded must be true or false, not {self.graded!r:.80}")

    def __call__(self, dialogue: Dialogue) -> float:
        values = features(dialogue, graded=self.graded)
        return sum(weight * value for weight, value in zip(self.weights.values(), values, strict=True))

    def preference(self, first: Dialogue, second: Dialogue) -> float:
        """The chance that the first dialogue is preferred, where a tie counts as half."""
        return (1 + math.tanh((self(first) - self(second)) / 2)) / 2

    def save(self, path: StrPath) -> None:
        """Write the model as JSON, atomically."""
        write_json(path, {"format": MODEL_FORMAT, "version": MODEL_VERSION, **vars(self)})

    @classmethod
    def load(cls, path: StrPath) -> RewardModel:
        """Read the file that `save` wrote."""
        name, data = read_stored(path, MODEL_FORMAT, MODEL_VERSION, "reward model")
        weights, intervals = data.get("weights"), data.get("intervals", {})
        try:
            if not isinstance(weights, Mapping) or not isinstance(intervals, Mapping):
                raise InputError("its weights and its intervals must be objects")
            checked = {feature: _interval(feature, ends) for feature, ends in intervals.items()}
            pairs, graded = cast(int, data.get("pairs", 0)), cast(bool, data.get("graded"))
            return cls(weights=weights, intervals=checked, pairs=pairs, graded=graded)
        except InputError as error:
            raise InputError(f"{name} is damaged: {error}") from error


def fit_reward_model(
    comparisons: Iterable[Comparison], *, penalty: float = 1.0, graded: bool = True
) -> RewardModel:
    """Fit to (first, second, preference): 1 if the first was preferred, 0 if the second, 0.5 for a tie.

    `penalty` × half the sum of the squared weights is added to the negative log-likelihood, which
    keeps the weights finite on separable data. With `graded=False`, `agrees` is a yes or no.
    """
    gaps, shares = [], []
    for number, comparison in enumerate(comparisons, 1):
        if not isinstance(comparison, tuple | list) or len(comparison) != 3:
            raise InputError(f"comparison {number} must be (first, second, preference)")
        first, second, share = comparison
        share = float(share) if isinstance(share, bool | np.bool_) else share
        shares.append(check_number(f"the preference of comparison {number}", share, 0, 1))
        gaps.append(np.subtract(features(first, graded=graded), features(second, graded=graded)))
    if not gaps:
        raise InputError("there are no comparisons to fit")
    return _fit(np.array(gaps), np.array(shares), check_number("penalty", penalty, 1e-6, 1e9), graded)


def _fit(gaps: Floats, shares: Floats, penalty: float, graded: bool) -> RewardModel:
    """The fit, from each pair's difference of features. A tie is half a win for each side."""
    regression = require("sklearn.linear_model", "studies").LogisticRegression(
        fit_intercept=False, tol=1e-10, max_iter=1_000
    )
    # The penalty goes into the weights, since its keyword differs between versions of scikit-learn.
    votes = np.concatenate([shares, 1 - shares]) / penalty
    regression.fit(np.vstack([gaps, gaps]), np.repeat([1, 0], len(gaps)), votes)
    weights = regression.coef_[0]
    spread = (1 - np.tanh(gaps @ weights / 2) ** 2) / 4
    curvature = gaps.T @ (gaps * spread[:, None]) + penalty * np.eye(len(weights))
    margins = Z_95 * np.sqrt(np.diag(np.linalg.inv(curvature)))
    rows = list(zip(FEATURES, weights.tolist(), margins.tolist(), strict=True))
    return RewardModel(
        weights={name: weight for name, weight, _ in rows},
        intervals={name: (weight - margin, weight + margin) for name, weight, margin in rows},
        pairs=len(gaps),
        graded=graded,
    )


def _interval(feature: str, ends: object) -> Interval:
    if not isinstance(ends, list) or len(ends) != 2:
        raise InputError(f"the interval of {feature!r:.80} must be two numbers")
    low, high = (check_number(f"an end of the interval of {feature!r:.80}", end, -math.inf) for end in ends)
    return low, high
