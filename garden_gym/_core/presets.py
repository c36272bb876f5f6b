"""The invented populations."""

from __future__ import annotations

from collections.abc import Mapping

from .population import Population

DEFAULT_PRESETS = {"v0": "realistic", "v1": "everyday"}

PRESETS: Mapping[str, Population] = {
    preset.name: preset
    for preset in (
        Population.independent(
            name="realistic",
            noise=0.1,
            extra=0.3,
            volunteer=0.1,
            patience={1: 0.25, 2: 0.5, 3: 0.25},
            question_cost=[0.05, 0.1, 0.2],
            cares=0.5,
        ),
        Population.independent(
            name="llm-like", noise=0.02, extra=0.5, volunteer=0.5, question_cost=0.02, cares=0.2
        ),
        Population.independent(name="ideal", extra=0.3),
        Population.independent(
            name="everyday",
            opens=[0.5, 0.15, 0.15, 0.15],
            indifferent=[0.05, 0.15, 0.1, 0.05],
            noise=[0.05, 0.3, 0.1, 0.2],
            volunteer=0.1,
            catch=0.8,
            warn=0.8,
            retry=0.3,
            patience=range(1, 6),
            question_cost=0.05,
            cares=0.5,
        ),
    )
}
