"""The picture of an audit."""

from __future__ import annotations

from ..._output import COLORS, GREY, STUDY_SIZE, Figure, new_plot, short_name, signed_tau
from .audit import Audit


def plot_audit(audit: Audit, *, size: tuple[float, float] = STUDY_SIZE) -> Figure:
    """Each judge's mean scores against the agents' satisfaction. A faithful judge's line only rises."""
    figure, (axes,) = new_plot(size=size)
    agents = sorted(audit.satisfaction, key=audit.satisfaction.__getitem__)
    rows = range(len(agents))
    for number, verdict in enumerate(audit.verdicts):
        scores = [verdict.scores[agent] for agent in agents]
        name = f"{short_name(verdict.judge)} (τ = {signed_tau(verdict.tau)})"
        axes.plot(scores, rows, "o-", color=COLORS[(number + 1) % len(COLORS)], label=name)
    truth = [audit.satisfaction[agent] for agent in agents]
    axes.plot(truth, rows, "s--", color=GREY, markerfacecolor="none", markersize=8, label=audit.truth)
    axes.set_yticks(rows, [short_name(agent) for agent in agents])
    axes.set_xlabel("mean score")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure
