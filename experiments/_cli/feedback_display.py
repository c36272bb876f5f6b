"""What the `metrics` and `feedback` commands share."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence

from .._output import percent
from .._studies.feedback import Metric, Theme, words
from .terminal import say, show_table

_GROUPS_A_TABLE = 6
_LONGEST_EXAMPLE = 160
_LONGEST_HEADING = 6


def quiet_model_loading(model: str | None) -> None:
    """Keep the libraries' progress bars from breaking into ours."""
    if model is not None:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def show_examples(metrics: Iterable[tuple[Metric | Theme, str]]) -> None:
    """Print each metric with a remark, its keywords, and the examples that its name does not show."""
    for number, (metric, remark) in enumerate(metrics, 1):
        say(f"{number:>2}. {metric.name}", "bold")
        say(f"    {'; '.join(filter(None, [remark, ', '.join(metric.keywords)]))}", "dim")
        for example in metric.examples:
            if words(example) != words(metric.name):
                say(f"    - {example[:_LONGEST_EXAMPLE]}{'…' * (len(example) > _LONGEST_EXAMPLE)}")
    say()


def show_shares(title: str, kind: str, groups: Sequence[str], shares: Mapping[str, Sequence[float]]) -> None:
    """Print a row for each name and a column for each group. Long headings move to a key above."""
    numbered = any(len(group) > _LONGEST_HEADING for group in groups)
    headings = [f"[{number}]" if numbered else group for number, group in enumerate(groups, 1)]
    say(title, "bold")
    for start in range(0, len(groups), _GROUPS_A_TABLE):
        part = slice(start, start + _GROUPS_A_TABLE)
        if numbered:
            for heading, group in zip(headings[part], groups[part], strict=True):
                say(f"{heading} {group}")
        rows = [[name, *map(percent, own[part])] for name, own in shares.items()]
        show_table("", [kind, *headings[part]], rows)
