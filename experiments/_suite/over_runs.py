"""The interquartile mean and its stratified bootstrap interval, as rliable defines them."""

from __future__ import annotations

import numpy as np

from garden_gym._support import Floats

from .._statistics import Estimate

RESAMPLES = 10_000


def interquartile_mean(scores: Floats, seed: int) -> Estimate:
    """Of all cells of runs × tasks. Each resample draws runs anew for each task; one run has no interval."""
    runs, tasks = scores.shape
    mean = _middle_means(scores[None]).item()
    if runs == 1:
        return Estimate(mean, None)
    drawn = np.random.default_rng(seed).integers(runs, size=(RESAMPLES, runs, tasks))
    low, high = np.quantile(_middle_means(scores[drawn, np.arange(tasks)]), [0.025, 0.975]).tolist()
    return Estimate(mean, (low, high))


def _middle_means(tables: Floats) -> Floats:
    cells = np.sort(tables.reshape(len(tables), -1))
    cut = cells.shape[1] // 4
    means: Floats = cells[:, cut : cells.shape[1] - cut].mean(axis=1)
    return means
