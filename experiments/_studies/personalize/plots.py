"""The picture of how personalizers learn."""

from __future__ import annotations

import itertools

import numpy as np

from ..._output import COLORS, Figure, label, new_plot
from ..._statistics import estimate
from .personalization import Personalization

_POINTS = 10
_CEILING_LINES = {
    "optimum_type_known": ("optimum, type known", "--"),
    "optimum": ("optimum, no learning", ":"),
}


def plot_learning_curve(study: Personalization) -> Figure:
    """Satisfaction by visit, in up to ten steps, with 95% bands over customers and the ceilings."""
    figure, (axes,) = new_plot(size=(8.0, 4.4))
    steps = np.array_split(np.arange(study.visits), min(_POINTS, study.visits))
    middles = [step.mean() + 1 for step in steps]
    colored = zip(study.results, itertools.cycle(COLORS))
    for result, color in sorted(colored, key=lambda pair: -pair[0].satisfaction):
        points = [estimate(result.scores[:, step].mean(axis=1)) for step in steps]
        means, margins = np.array([(point.mean, point.margin or 0.0) for point in points]).T
        axes.plot(middles, means, marker="o", markersize=3, color=color, label=label(result.agent[:40]))
        axes.fill_between(middles, means - margins, means + margins, color=color, alpha=0.12, linewidth=0)
    for key, (name, style) in _CEILING_LINES.items():
        ceiling = study.ceilings[key]
        if ceiling.bounds is not None:
            name += "" if ceiling.method == "exact" else " (upper bound)"
            axes.axhline(ceiling.bounds[1], color="#333333", linestyle=style, linewidth=1, label=name)
    axes.set(xlabel="visit", ylabel="satisfaction", xlim=(0.5, study.visits + 0.5))
    axes.locator_params(axis="x", integer=True)
    axes.set_title(label(f"{study.customers:,} simulated {study.population.name} customers"), loc="left")
    figure.legend(loc="outside right upper", frameon=False)
    return figure
