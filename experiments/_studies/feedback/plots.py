"""The sweep over θ as a picture."""

from __future__ import annotations

from ..._output import Figure, label, new_plot
from .results import FeedbackStudy

_LINES = (
    ("coverage", "coverage", "#0072B2", "-"),
    ("coverage_unseen", "coverage of unseen phrasings", "#0072B2", "--"),
    ("duplicate_share", "duplicate share", "#D55E00", "-"),
    ("redundancy", "AutoLibra's redundancy", "#009E73", ":"),
)


def plot_feedback_sweep(study: FeedbackStudy, *others: FeedbackStudy) -> Figure:
    """Coverage, duplicate share and redundancy against θ, in a panel for each study."""
    studies = (study, *others)
    figure, panels = new_plot(panels=len(studies), size=(2.6 + 4.0 * len(studies), 4.2))
    for panel, shown in zip(panels, studies, strict=True):
        thresholds = [point.threshold for point in shown.sweep]
        for field, name, color, style in _LINES:
            shares = [getattr(point, field) for point in shown.sweep]
            panel.plot(thresholds, shares, style, color=color, label=name)
        panel.axvline(shown.score.threshold, color="#666666", linewidth=0.8)
        method = label(shown.method.rstrip("/").rpartition("/")[2])
        panel.set_title(f"{method}: {shown.score.metrics} metrics at θ = {shown.score.threshold:g}", size=11)
        panel.set(xlabel="θ, the least similarity at which sentences merge", ylim=(-0.02, 1.02))
        panel.yaxis.set_major_formatter("{x:.0%}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure
