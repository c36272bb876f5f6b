"""What the study of simulated feedback finds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from garden_gym import Catalog, Population

from ..._output import stamp


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A cluster of `size` inducing sentences, of which the share `purity` is `about` one topic."""

    name: str
    about: str
    size: int
    purity: float
    keywords: tuple[str, ...]
    examples: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class SweepPoint:
    """How good the metrics of one threshold are.

    `coverage` is `covered` over the held-out sentences. `coverage_not_copied` counts only those that are
    no verbatim copy of an inducing one. `coverage_unseen` comes from a second induction on half of the
    phrasings, scored on the other half. `duplicate_share` is `duplicates` over `metrics`. `redundancy` is
    AutoLibra's: the share of the `traits` in held-out dialogues that no feedback matches.
    """

    threshold: float
    metrics: int
    duplicates: int
    covered: int
    traits: int
    coverage: float
    coverage_not_copied: float
    coverage_unseen: float
    duplicate_share: float
    redundancy: float


@dataclass(frozen=True, kw_only=True)
class Profile:
    """Of an agent's `dialogues`, how many succeeded, and how many have feedback that triggers each metric.

    `counts` is by metric name. `topic_counts` pools the metrics that are about the same topic.
    """

    agent: str
    dialogues: int
    successes: int
    counts: Mapping[str, int]
    topic_counts: Mapping[str, int]

    @property
    def shares(self) -> dict[str, float]:
        """`counts` as shares of the dialogues."""
        return {name: count / self.dialogues for name, count in self.counts.items()}


@dataclass(frozen=True, kw_only=True)
class FeedbackStudy:
    """The metrics at one threshold, their `score`, each agent's profile, and the scores of other thresholds.

    `inducing` and `held_out` count sentences; `copies` of the held-out ones equal an inducing one.
    """

    catalog: Catalog
    population: Population | None
    seed: int
    method: str
    inducing: int
    held_out: int
    copies: int
    metrics: tuple[Metric, ...]
    score: SweepPoint
    sweep: tuple[SweepPoint, ...]
    profiles: tuple[Profile, ...]
    notes: tuple[str, ...] = ()

    def leanest(self, coverage: float = 0.9) -> SweepPoint | None:
        """The point of the sweep with the lowest duplicate share among those that reach this coverage."""
        reaching = [point for point in self.sweep if point.coverage >= coverage]
        return min(reaching, key=lambda point: (point.duplicate_share, -point.coverage), default=None)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `garden-gym feedback --json` prints it."""
        return stamp(self.catalog, self.population, self.seed) | {
            "method": self.method,
            "sentences": {"inducing": self.inducing, "held_out": self.held_out, "copies": self.copies},
            "score": asdict(self.score),
            "metrics": [asdict(metric) for metric in self.metrics],
            "profiles": [asdict(profile) | {"shares": profile.shares} for profile in self.profiles],
            "sweep": [asdict(point) for point in self.sweep],
            "notes": list(self.notes),
        }
