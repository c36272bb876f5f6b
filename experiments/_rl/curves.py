"""The learning curve as a picture."""

from __future__ import annotations

from .._output import COLORS, Axes, Figure, label, new_plot
from .runs import Run

_LINEAR_BELOW = 0.001


def plot_curve(run: Run) -> Figure:
    """Regret against steps. Sampled points are hollow."""
    figure, (axes,) = new_plot(extra="rl")
    steps, regrets = [point.steps for point in run.curve], [point.regret for point in run.curve]
    axes.plot(steps, regrets, marker="o", markersize=4, clip_on=False)
    sampled = [(point.steps, point.regret) for point in run.curve if point.method == "sampled"]
    if sampled:
        at, values = zip(*sampled, strict=True)
        axes.scatter(at, values, c="white", edgecolors=COLORS[0], zorder=3, clip_on=False, label="sampled")
        axes.legend(frameon=False)
    low, high = run.optimum_bounds
    against = (
        f"the optimum, {low:.4f}" if run.optimum is not None else f"the optimum's upper bound, {high:.4f}"
    )
    regret_axes(axes, f"regret against {against}", min(regrets), max(regrets))
    axes.set_title(
        label(f"{run.settings.algo} on {run.place}, seed {run.settings.seed}"), loc="left", fontsize=11
    )
    return figure


def regret_axes(axes: Axes, name: str, lowest: float, highest: float) -> None:
    """A logarithmic scale that also reaches 0, with steps along the bottom."""
    axes.set_yscale("symlog", linthresh=_LINEAR_BELOW, linscale=0.4, subs=range(2, 10))
    axes.set_ylim(min(0, 1.5 * lowest), max(1, 1.5 * highest))
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(lambda steps, _: f"{steps / 1e6:g}M" if steps >= 1e5 else f"{steps:,.0f}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="environment steps", ylabel=name)
