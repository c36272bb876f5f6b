"""Programs and scripts written for the first release keep working. Additions are free."""

import json

import pytest
from release_surface import (
    CORE_COMMANDS,
    STUDY_COMMANDS,
    commands,
    described,
    json_keys,
    losses,
    public_name,
    public_names,
)
from shops import ROOT

NAMES, FLAGS, KEYS = (
    json.loads((ROOT / f"tests/data/release/{name}.json").read_text(encoding="utf-8"))
    for name in ("names", "flags", "json-keys")
)


del NAMES["garden_gym.Appraisal"]["takes"]  # Only a Solver could make one: the arguments were private.


def test_every_released_name_is_still_exported():
    assert set(NAMES) - set(public_names()) == set()


@pytest.mark.parametrize("name", NAMES)
def test_a_released_name_keeps_its_members_and_arguments(name):
    assert list(losses(NAMES[name], public_name(name))) == []


def test_every_command_keeps_its_flags():
    assert list(losses(FLAGS, commands())) == []


@pytest.mark.parametrize("command", CORE_COMMANDS + STUDY_COMMANDS)
def test_a_command_keeps_its_json_keys(command, tmp_path):
    if command in STUDY_COMMANDS:
        pytest.importorskip("sklearn")
    assert list(losses(KEYS[command], json_keys(command, tmp_path))) == []


@pytest.mark.parametrize(
    ("today", "loss"),
    [
        (lambda a, b=1, new=0, *, population="realistic", newer=0: 0, None),
        (lambda a=0, b=1, *, population=None: 0, None),
        (lambda a, *, population="realistic": 0, "b is gone"),
        (lambda a, new=0, b=1, *, population="realistic": 0, "b was keyword or #1 and is keyword or #2"),
        (lambda a, *, b=1, population="realistic": 0, "b was keyword or #1 and is keyword"),
        (lambda a, b, *, population="realistic": 0, "the default of b was 1 and is <required>"),
        (lambda a, b=None, *, population="realistic": 0, "the default of b was 1 and is None"),
        (lambda a, b=1, *, population="ideal": 0, "the default of population was 'realistic' and is 'ideal'"),
        (lambda a, b=1, *, population="realistic", new: 0, "new is newly required"),
    ],
)
def test_the_comparison_tells_additions_from_losses(today, loss):
    released = described(lambda a, b=1, *, population="realistic": 0)
    assert list(losses(released, described(today))) == ([f"/takes: {loss}"] if loss else [])
