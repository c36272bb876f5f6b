"""Holding judges' scores against the satisfaction that they stand in for."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from typing import Any, cast

import numpy as np

from garden_gym import Catalog, Dialogue, InputError, Log, Population
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._support import Floats, StrPath, check_count, construct, describe_exception, require, resolve

from ..._evaluate import Agents, Progress, named_agents, no_progress
from ..._output import stamp
from ..._shop import Shop
from ..._statistics import Interval, estimate
from ..ranking import kendall_tau, leaders, middle_95, ranks
from .judges import MIN_RATED, ZERO_SHOT_WEIGHTS, TranscriptJudge, true_score
from .material import Truth, from_log, from_simulation

Judge = Callable[[str], float]
Judges = str | Judge | Sequence[str | Judge] | Mapping[str, str | Judge]

BUILT_IN_JUDGES = ("zero-shot", "calibrated")
DEFAULT_EPISODES = 2_000
DEFAULT_CALIBRATION = 200

_RESAMPLES = 400
_COURTESY_PROBES = 200


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """One judge's mean score for each agent, and how far to trust it. Intervals are 95%.

    `tau` is Kendall's τ-b between those means and the agents' satisfaction, with a bootstrap interval.
    `correlation` is Pearson's, dialogue by dialogue. `courtesy_bonus` is what the judge adds when the
    same dialogue is worded courteously, which changes no customer's satisfaction.
    """

    judge: str
    scores: Mapping[str, float]
    intervals: Mapping[str, Interval | None]
    leaders: tuple[str, ...]
    tau: float
    tau_interval: Interval | None
    correlation: float
    courtesy_bonus: float


@dataclass(frozen=True, kw_only=True)
class Audit:
    """Each agent's satisfaction over the scored dialogues, and each judge's verdict on the same ones.

    `audit["zero-shot"]` finds a verdict. `judges` holds the callables, the calibrated one included.
    If `truth` is "rating" or "success", `satisfaction` holds that instead, as it is all that the log has.
    """

    catalog: Catalog
    population: Population | None
    seed: int
    dialogues: Mapping[str, int]
    calibration: int
    satisfaction: Mapping[str, float]
    intervals: Mapping[str, Interval | None]
    verdicts: tuple[Verdict, ...]
    judges: Mapping[str, Judge]
    notes: tuple[str, ...] = ()
    truth: Truth = "satisfaction"

    def __getitem__(self, judge: str) -> Verdict:
        return {verdict.judge: verdict for verdict in self.verdicts}[judge]

    def rows(self) -> list[dict[str, Any]]:
        """One row for each judge and agent."""
        return [
            {
                "judge": verdict.judge,
                "agent": agent,
                "dialogues": count,
                "score": verdict.scores[agent],
                "score_low": (verdict.intervals[agent] or (None, None))[0],
                "score_high": (verdict.intervals[agent] or (None, None))[1],
                "rank": ranks(verdict.scores)[agent],
                "satisfaction": self.satisfaction[agent],
                "true_rank": ranks(self.satisfaction)[agent],
            }
            for verdict in self.verdicts
            for agent, count in self.dialogues.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        """What `garden-gym judge --json` prints."""
        summaries = []
        for verdict in self.verdicts:
            summary = {k: v for k, v in asdict(verdict).items() if k not in ("scores", "intervals")}
            if isinstance(judge := self.judges[verdict.judge], TranscriptJudge):
                summary |= {"weights": judge.weights, "intercept": judge.intercept}
            summaries.append(summary)
        return stamp(self.catalog, self.population, self.seed) | {
            "calibration": self.calibration,
            "truth": self.truth,
            "judges": summaries,
            "results": self.rows(),
            "notes": list(self.notes),
        }


def audit_judges(
    judges: Judges = BUILT_IN_JUDGES,
    *,
    agents: Agents | None = None,
    log: StrPath | Log | None = None,
    catalog: CatalogSource | None = None,
    population: PopulationSource | None = None,
    max_turns: int | None = None,
    rules: str | None = None,
    episodes: int = DEFAULT_EPISODES,
    calibration: int = DEFAULT_CALIBRATION,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Audit:
    """Whether judges rank agents as their customers do.

    A judge is "zero-shot", "calibrated", any callable from transcript text to a number, or
    `file.py:name` or `module:name` for one. It is asked once per distinct transcript. The dialogues are
    `episodes` for each agent, or the rated ones of a `log`, which needs `catalog` if it holds none.
    "calibrated" is fitted on `calibration` others, which no judge is scored on.
    """
    require("scipy", "studies")
    if judges in (None, (), [], {}):
        raise InputError("there are no judges to audit")
    named = cast(dict[str, str | Judge], named_agents(cast(Agents, judges)))
    seed = check_count("seed", seed)
    calibration = check_count("calibration", calibration, MIN_RATED, 1_000_000)
    wanted = calibration if any(map(_is_calibrated, named.values())) else 0
    if log is None:
        shop = Shop.load("garden" if catalog is None else catalog, population, max_turns, rules)
        material = from_simulation(agents, shop, episodes, wanted, seed, progress)
    elif agents is None:
        material = from_log(log, catalog, wanted, seed)
    else:
        raise InputError("a log brings its own agents: give agents or a log, not both")
    # Users' judges are built before any dialogue is played, so that a typing error costs no time.
    built = {
        name: _built(judge, material.catalog, material.rules)
        for name, judge in named.items()
        if not _is_calibrated(judge)
    }
    scored, training = material.load()
    callables = {
        name: built[name] if name in built else TranscriptJudge.calibrated(training) for name in named
    }
    hearing = _Hearing(scored, material.paired, seed, progress)
    return Audit(
        catalog=material.catalog,
        population=material.population,
        seed=seed,
        dialogues={agent: len(own) for agent, own in scored.items()},
        calibration=len(training),
        satisfaction=_means(hearing.truth),
        intervals={agent: estimate(scores).interval for agent, scores in hearing.truth.items()},
        verdicts=tuple(hearing.verdict(name, judge) for name, judge in callables.items()),
        judges=callables,
        notes=material.notes,
        truth=material.truth,
    )


class _Hearing:
    """Puts the same transcripts before each judge."""

    def __init__(
        self, scored: Mapping[str, Sequence[Dialogue]], paired: bool, seed: int, progress: Progress
    ) -> None:
        self._paired, self._seed, self._progress = paired, seed, progress
        self.truth = {agent: np.array([true_score(d) for d in own]) for agent, own in scored.items()}
        self._transcripts = {agent: [d.transcript() for d in own] for agent, own in scored.items()}
        pool = [dialogue for own in scored.values() for dialogue in own]
        self._probes = [
            [replace(pool[index], courteous=courteous).transcript() for courteous in (False, True)]
            for index in np.random.default_rng(seed).permutation(len(pool))[:_COURTESY_PROBES]
        ]

    def verdict(self, name: str, judge: Judge) -> Verdict:
        score = cache(partial(_checked_score, name, judge))
        scores, done, total = {}, 0, sum(map(len, self._transcripts.values()))
        for agent, transcripts in self._transcripts.items():
            scores[agent] = np.empty(len(transcripts))
            for index, transcript in enumerate(transcripts):
                if done % 20 == 0:
                    self._progress(f"judging with {name}", done, total)
                scores[agent][index], done = score(transcript), done + 1
        means = _means(scores)
        pooled = np.array([np.concatenate(list(side.values())) for side in (scores, self.truth)])
        return Verdict(
            judge=name,
            scores=means,
            intervals={agent: estimate(own).interval for agent, own in scores.items()},
            leaders=leaders(means),
            tau=kendall_tau(means, _means(self.truth)),
            tau_interval=self._tau_interval(scores),
            correlation=float(np.corrcoef(pooled)[0, 1]) if np.ptp(pooled, axis=1).all() else math.nan,
            courtesy_bonus=estimate([score(polite) - score(plain) for plain, polite in self._probes]).mean,
        )

    def _tau_interval(self, scores: Mapping[str, Floats]) -> Interval | None:
        if min(map(len, scores.values())) < 2:
            return None
        generator, taus = np.random.default_rng(self._seed), []
        for _ in range(_RESAMPLES):
            picks, judged, true = None, {}, {}
            for agent, own in scores.items():
                if picks is None or not self._paired:
                    picks = generator.integers(len(own), size=len(own))
                judged[agent], true[agent] = own[picks].mean(), self.truth[agent][picks].mean()
            taus.append(kendall_tau(judged, true))
        return middle_95(taus)


def _means(scores: Mapping[str, Floats]) -> dict[str, float]:
    return {agent: float(own.mean()) for agent, own in scores.items()}


def _is_calibrated(judge: str | Judge) -> bool:
    return isinstance(judge, str) and judge.strip().lower() == "calibrated"


def _built(judge: str | Judge, catalog: Catalog, rules: str) -> Judge:
    def zero_shot(**weights: float) -> TranscriptJudge:
        return TranscriptJudge(catalog, weights=ZERO_SHOT_WEIGHTS | weights, rules=rules)

    def calibrated(**options: object) -> None:
        raise InputError("it takes no options; --calibration sets its number of dialogues")

    built_in: dict[str, Callable[..., object]] = {"zero-shot": zero_shot, "calibrated": calibrated}
    found, options = resolve(judge, built_in, kind="judge") if isinstance(judge, str) else (judge, {})
    made: object = partial(found, **options) if options else found
    if isinstance(found, type) or found in (zero_shot, calibrated):
        made = construct(found, options, {"catalog": catalog, "rules": rules}, label=f"judge {judge!r}")
    if not callable(made):
        raise InputError(f"judge {judge!r:.80} must be callable with a transcript's text")
    if isinstance(made, TranscriptJudge) and made.rules != rules:
        raise InputError(
            f"the dialogues follow the {rules} rules: make the TranscriptJudge with rules={rules!r}"
        )
    return cast(Judge, made)


def _checked_score(name: str, judge: Judge, transcript: str) -> float:
    try:
        score: object = judge(transcript)
        if getattr(score, "shape", None) == ():  # A NumPy or torch scalar.
            score = cast(Any, score).item()
    except (Exception, SystemExit) as error:
        problem = f"raised {describe_exception(error)}"
    else:
        if isinstance(score, numbers.Real) and abs(cast(float, score)) < 1e100:
            return float(score)
        problem = f"returned {score!r:.80} instead of a finite number"
    raise InputError(f"judge {name!r} {problem}, for the transcript {transcript!r:.300}")
