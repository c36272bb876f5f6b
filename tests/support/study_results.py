"""Holding a study's JSON against the committed sample of its format."""

import json

from shops import ROOT


def assert_keeps_format(data, sample):
    """Every key of the sample is still there, so that scripts that read stored results keep working."""
    stored = json.loads((ROOT / "tests/data/formats" / sample).read_text(encoding="utf-8"))
    assert data["schema_version"] == stored["schema_version"]
    assert _paths(stored) <= _paths(data)


def _paths(data):
    if isinstance(data, list):
        return {path for entry in data for path in _paths(entry)}
    if isinstance(data, dict):
        return {(key, *path) for key, value in data.items() for path in {(), *_paths(value)}}
    return set()
