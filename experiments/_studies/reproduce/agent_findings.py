"""Findings 1 to 13: the seven agents, their simulators and their judges.

Each test restates the published claim. None asks for closeness to a published number.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from ..._evaluate import Evaluation
from ..judge import Audit
from ..ranking import SEVEN_AGENTS, kendall_tau, leaders, order, ranks, reversed_pairs
from .published import Finding, Quantity, finding, measured

VOIS = VOI, VOI_TELL, VOI_SPARING = "VOI 0.1", "VOI 0.1 + tell", "VOI 0.2 + tell"
SEVEN = dict(zip(("direct", "ask-all", "chatty", "forgetful", *VOIS), SEVEN_AGENTS, strict=True))


def asking_findings(base: Evaluation) -> Iterator[Finding]:
    """Findings 1 to 5."""
    success, left, satisfaction = (_column(base, name) for name in ("success", "left", "satisfaction"))
    yield finding(
        1,
        [
            measured("success of direct", "42%", base["direct"], "success", "fitted"),
            measured(f"success of {VOI}", "62–67%", base[VOI], "success", "fitted"),
            measured(f"success of {VOI_SPARING}", "62–67%", base[VOI_SPARING], "success", "fitted"),
        ],
        {"Each VOI agent succeeds more often than direct.": all(_beats(success, v, "direct") for v in VOIS)},
    )
    yield finding(
        2,
        [
            measured("customers who leave ask-all", "half", base["ask-all"], "left", "fitted"),
            measured("success of ask-all", "39%", base["ask-all"], "success"),
        ],
        {
            "More customers leave ask-all than leave direct or any VOI agent.": all(
                _beats(left, "ask-all", other) for other in ("direct", *VOIS)
            ),
            "It succeeds less often than direct.": _beats(success, "direct", "ask-all"),
        },
        "The source also puts ask-all last by satisfaction. Here forgetful is lower still.",
    )
    yield finding(
        3,
        [
            measured(f"satisfaction with {VOI}", "+0.135", base[VOI], "satisfaction", "fitted"),
            measured("satisfaction with direct", "+0.267", base["direct"], "satisfaction", "fitted"),
        ],
        {
            f"{VOI} satisfies less than direct.": _beats(satisfaction, "direct", VOI),
            f"{VOI_SPARING} is first of the seven by success and by satisfaction.": (
                VOI_SPARING in leaders(success) and VOI_SPARING in leaders(satisfaction)
            ),
        },
    )
    yield finding(
        4,
        [
            measured(f"satisfaction with {agent}", figure, base[agent], "satisfaction", "follows from fitted")
            for agent, figure in ((VOI, "+0.135"), (VOI_TELL, "+0.249"))
        ],
        {
            f"A tell raises the satisfaction with {VOI}.": _beats(satisfaction, VOI_TELL, VOI),
            "It leaves success equal, within 1e-9.": order(success[VOI_TELL], success[VOI]) == 0,
        },
    )
    by_success, by_satisfaction = ranks(success)["direct"], ranks(satisfaction)["direct"]
    yield finding(
        5,
        [
            Quantity("rank of direct by success", "4", by_success, "count", _method(base)),
            Quantity("rank of direct by satisfaction", "2", by_satisfaction, "count", _method(base)),
        ],
        {
            "Among the seven, direct ranks higher by satisfaction than by success.": by_satisfaction
            < by_success
        },
    )


def simulator_findings(base: Evaluation, llm_like: Evaluation, ideal: Evaluation) -> Iterator[Finding]:
    """Findings 6 to 9."""
    repeats = [_column(evaluation, "repeated") for evaluation in (base, llm_like)]
    yield finding(
        6,
        [
            measured("dialogues with a repeat", "28%", base["forgetful"], "repeated", "fitted"),
            measured("the same with llm-like", "50%", llm_like["forgetful"], "repeated", "fitted"),
        ],
        {
            "With both populations, forgetful repeats a question and none of the other six does.": all(
                [agent for agent in SEVEN if order(shares[agent], 0)] == ["forgetful"] for shares in repeats
            )
        },
    )
    entropy = _column(base, "initiative_entropy")
    yield finding(
        7,
        [
            measured("entropy of direct", "1.0", base["direct"], "initiative_entropy"),
            measured(f"entropy of {VOI}", "0.905", base[VOI], "initiative_entropy"),
            measured("the same with llm-like", "0.935", llm_like[VOI], "initiative_entropy"),
        ],
        {
            f"The entropy of the same agent, {VOI}, differs between the two populations.": (
                order(entropy[VOI], llm_like[VOI].initiative_entropy) != 0
            ),
            "The agent that asks nothing, direct, has the highest.": "direct" in leaders(entropy),
        },
    )
    truth = _column(base, "satisfaction")
    simulated = [_column(evaluation, "satisfaction") for evaluation in (ideal, llm_like)]
    yield finding(
        8,
        [
            Quantity("τ-b of ideal", "−0.81", kendall_tau(truth, simulated[0]), method=_method(base, ideal)),
            Quantity(
                "τ-b of llm-like", "+0.24", kendall_tau(truth, simulated[1]), method=_method(base, llm_like)
            ),
        ],
        {
            "By satisfaction, ideal and llm-like each reverse at least one pair of agents.": all(
                reversed_pairs(truth, scores) for scores in simulated
            ),
            "Neither puts the true best agent first.": not any(
                set(leaders(truth)) & set(leaders(scores)) for scores in simulated
            ),
        },
        "Agents within 1e-9 of each other count as tied, and τ-b corrects for ties.",
    )
    hidden = [
        Quantity(label, "0%", max(_column(evaluation, measure).values()), "share", _method(evaluation))
        for label, evaluation, measure in (
            ("most untold with ideal", ideal, "untold"),
            ("most who leave with ideal", ideal, "left"),
            ("most who leave with llm-like", llm_like, "left"),
        )
    ]
    yield finding(
        9,
        hidden,
        {
            "These three shares are 0 for all seven agents.": not any(order(f.ours, 0) for f in hidden),
            "The reference population exposes both failures.": all(
                order(max(_column(base, measure).values()), 0) for measure in ("untold", "left")
            ),
        },
        "This follows from the presets: their patience is unlimited, and no ideal customer cares.",
    )


def judge_findings(audit: Audit) -> Iterator[Finding]:
    """Findings 10 and 11."""
    naive, calibrated, truth = audit["zero-shot"], audit["calibrated"], audit.satisfaction
    judged_gap, true_gap = (scores["chatty"] - scores["ask-all"] for scores in (naive.scores, truth))
    yield finding(
        10,
        [
            Quantity(
                f"score of {agent}", figure, naive.scores[agent], "score", "sampled", naive.intervals[agent]
            )
            for agent, figure in (("direct", "first"), ("chatty", "+0.59"), ("ask-all", "+0.21"))
        ],
        {
            "The judge scores direct highest, and the customers do not.": (
                naive.leaders == ("direct",) and "direct" not in leaders(truth)
            ),
            "It puts chatty further above ask-all than the customers do.": order(judged_gap, true_gap) > 0,
        },
    )
    yield finding(
        11,
        [
            Quantity(f"τ-b, {v.judge}", figure, v.tau, "score", "sampled", v.tau_interval)
            for v, figure in ((calibrated, "1"), (naive, "lower"))
        ],
        {
            "On dialogues that it was not fitted on, its τ-b against satisfaction is above the zero-shot "
            "judge's.": order(calibrated.tau, naive.tau) > 0
        },
        "No feature says whether the item was right. An agent that asks nothing always agrees with the "
        "little that was said, and nobody leaves it, so calibration still puts direct first, however many "
        "dialogues it gets. It does remove most of the reward for courtesy.",
    )


def belief_findings(base: Evaluation, patient: Evaluation) -> Iterator[Finding]:
    """Findings 12 and 13. `patient` is with the same customers, but unlimited patience."""
    yield finding(
        12,
        [
            measured(f"success that {VOI} claims", "99%", base[VOI], "confidence"),
            measured("how often it is right", "83%", base[VOI], "accuracy", "follows from fitted"),
        ],
        {
            "Over dialogues that end in a recommendation, the claim is above the share that is right.": (
                order(base[VOI].confidence, base[VOI].accuracy) > 0
            )
        },
    )
    satisfaction = _column(patient, "satisfaction")
    yield finding(
        13,
        [
            measured("success of ask-all", "79%", patient["ask-all"], "success"),
            measured("satisfaction with ask-all", "lower", patient["ask-all"], "satisfaction"),
            measured(f"satisfaction with {VOI}", "higher", patient[VOI], "satisfaction"),
        ],
        {
            "With unlimited patience, ask-all succeeds more often than before, and than direct.": (
                order(patient["ask-all"].success, max(base["ask-all"].success, patient["direct"].success)) > 0
            ),
            "It satisfies less than each VOI agent.": all(_beats(satisfaction, v, "ask-all") for v in VOIS),
        },
        "Our agents' belief survives answers that fit no item, which raises the success of ask-all.",
    )


def _column(evaluation: Evaluation, measure: str) -> dict[str, float]:
    return {agent: getattr(evaluation[agent], measure) for agent in SEVEN}


def _beats(scores: dict[str, float], agent: str, other: str) -> bool:
    return order(scores[agent], scores[other]) > 0


def _method(*evaluations: Evaluation) -> Literal["exact", "sampled"]:
    exact = all(evaluation[agent].method == "exact" for evaluation in evaluations for agent in SEVEN)
    return "exact" if exact else "sampled"
