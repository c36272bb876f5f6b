"""Findings 14 to 16: metrics from feedback, personalization, and reward models."""

from __future__ import annotations

import math
from typing import Literal

from ..._statistics import Interval, share_interval
from ..feedback import FeedbackStudy
from ..personalize import Personalization
from ..preferences import PreferenceStudy
from .agent_findings import VOI, VOI_TELL
from .published import Finding, Fitted, Quantity, finding


def feedback_finding(study: FeedbackStudy) -> Finding:
    """Finding 14. Metrics about the same topic are pooled."""
    profiles = {profile.agent: profile for profile in study.profiles}

    def triggered(agent: str, topic: str) -> tuple[float, Interval]:
        share = profiles[agent].topic_counts.get(topic, 0) / profiles[agent].dialogues
        return share, share_interval(share, profiles[agent].dialogues)

    def stands_out(agent: str, other: str, topic: str) -> bool:
        return triggered(agent, topic)[1][0] > triggered(other, topic)[1][1]

    shares = []
    for agent, topic, published in (
        (VOI, "not told", "higher"),
        (VOI_TELL, "not told", "lower"),
        ("forgetful", "asked twice", "highest"),
    ):
        share, interval = triggered(agent, topic)
        shares.append(Quantity(f"“{topic}” for {agent}", published, share, "share", "sampled", interval))
    return finding(
        14,
        [
            Quantity("metrics at θ = 0.2", "11", study.score.metrics, "count", "sampled"),
            Quantity("duplicate share", "55%", study.score.duplicate_share, "share", "sampled"),
            *shares,
        ],
        {
            f"The metrics about not being told fire more for {VOI} than for {VOI_TELL}, whose success is "
            "equal, with 95% intervals apart.": stands_out(VOI, VOI_TELL, "not told"),
            "Those about being asked twice fire more for forgetful than for each other agent, with 95% "
            "intervals apart.": all(
                stands_out("forgetful", other, "asked twice") for other in profiles if other != "forgetful"
            ),
        },
        "The number of metrics and of duplicates depends on the phrasings. Ours are model-written, and are "
        "not the source's.",
    )


def personalization_finding(study: Personalization) -> Finding:
    """Finding 15."""

    def beats(agent: str, other: str) -> bool:
        return (study.difference(agent, other).interval or (math.nan,))[0] > 0

    published: list[tuple[str, str, Fitted]] = [
        ("ucb", "+0.392", "not fitted"),
        ("fixed", "+0.479", "fitted"),
        ("bayes", "+0.511", "not fitted"),
        ("oracle", "+0.539", "not fitted"),
    ]
    return finding(
        15,
        [
            Quantity(
                f"satisfaction with {name}", figure, own.satisfaction, "score", "sampled", own.interval, fit
            )
            for name, figure, fit in published
            for own in [study[name]]
        ],
        {
            "The fixed policy beats ucb, with a paired 95% interval above 0.": beats("fixed", "ucb"),
            "The user model, bayes, beats the fixed policy in the same way.": beats("bayes", "fixed"),
        },
    )


def preference_finding(study: PreferenceStudy, graded: PreferenceStudy) -> Finding:
    """Finding 16. The `graded` variant is shown for its cause, and plays no part in the test."""
    own, outside = study["customers"], study["success-only"]
    method: Literal["exact", "sampled"] = "exact" if study.method == "exact" else "sampled"
    weights = [
        Quantity(label, published, result.weights[feature], "score", "sampled", result.intervals[feature])
        for label, published, result, feature in (
            ("customers: weight of leaving", "negative", own, "left"),
            ("customers: weight of telling", "positive", own, "told"),
            ("success only: weight of telling", "about 0", outside, "told"),
        )
    ]
    return finding(
        16,
        [
            *weights,
            Quantity("customers: satisfaction with the pick", "highest", own.satisfaction, "score", method),
            Quantity("the same with graded agreement", "", graded["customers"].satisfaction, "score", method),
            Quantity("success only: success of the pick", "highest", outside.success, "share", method),
        ],
        {
            "With the customers' preferences, the 95% interval of leaving is below 0, and that of telling "
            "above 0.": own.intervals["left"][1] < 0 < own.intervals["told"][0],
            "That model picks the most satisfying configuration.": own.most_satisfying,
            "With labellers who see only success, the interval of telling includes 0.": (
                outside.intervals["told"][0] <= 0 <= outside.intervals["told"][1]
            ),
            "That model picks a configuration with the highest success.": outside.most_successful,
        },
        f"The customers' model picks {own.agent}, and the other {outside.agent}. Agreement is a yes or "
        "no, as for the judges, so a model cannot tell a guess from an informed recommendation, and favours "
        "asking nothing. Grading agreement by the item's share of all that fit is our own variant, and plays "
        "no part in the test.",
    )
