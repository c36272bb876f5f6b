"""The picture of what reward models learn."""

from __future__ import annotations

import numpy as np

from ..._output import Figure, new_plot
from .reward_model import FEATURES
from .study import PreferenceStudy


def plot_reward_weights(study: PreferenceStudy) -> Figure:
    """Each kind of labeller's weights, with their 95% intervals."""
    figure, (axes,) = new_plot(size=(7.0, 3.8))
    for number, result in enumerate(study.results):
        weights = [result.weights[name] for name in FEATURES]
        margins = [result.intervals[name][1] - result.weights[name] for name in FEATURES]
        name = f"{result.labeller}: picks {result.agent}"
        axes.barh(np.arange(len(FEATURES)) + 0.38 * number - 0.19, weights, 0.36, xerr=margins, label=name)
    axes.axvline(0, color="#333333", linewidth=1)
    axes.set_yticks(range(len(FEATURES)), FEATURES)
    axes.invert_yaxis()
    axes.set_xlabel("weight, in log-odds of being preferred")
    axes.set_title(f"Reward models from {study.pairs:,} simulated comparisons", loc="left")
    figure.legend(loc="outside lower center", frameon=False)
    return figure
