"""With one seed, the v0 environments do today what the first release did."""

import json

import pytest
from release_traces import TRACES, summary
from shops import ROOT

RELEASED = json.loads((ROOT / "tests/data/release/traces.json").read_text(encoding="utf-8"))


def test_every_trace_was_recorded():
    assert list(TRACES) == list(RELEASED)


@pytest.mark.parametrize("name", RELEASED)
def test_a_seeded_trace_is_the_released_one(name):
    assert summary(name) == RELEASED[name]
