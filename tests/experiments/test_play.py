import pytest
from command_line import run_text

from garden_gym import Turn, read_log
from garden_gym.experiments import sample_dialogues


@pytest.fixture
def play(tmp_path, monkeypatch, capsys):
    """Types the lines, then presses Ctrl-C. Returns the screen and the log."""

    def run(lines, *arguments):
        typed = list(lines)

        def read(_):
            if not typed:
                raise KeyboardInterrupt
            return typed.pop(0)

        monkeypatch.setattr("builtins.input", read)
        screen = run_text(capsys, "play", "--log", tmp_path / "log.jsonl", *arguments)
        return screen, read_log(tmp_path / "log.jsonl")

    return run


def test_a_person_meets_the_customers_of_the_seed_and_a_slip_costs_no_turn(play):
    expected = sample_dialogues("voi:threshold=0.2,tell=first", 2, seed=3)
    lines = [
        view.action_name(turn.action)
        for d in expected
        for view, turn in zip(d.views(), d.turns, strict=False)
    ]
    screen, log = play(["hmm", "list", *lines, "tell"], "--coach", "--seed", 3)
    assert [(d.turns, d.outcome) for d in log.dialogues] == [(d.turns, d.outcome) for d in expected]
    assert "That names no single action" in screen and "Coach: telling the plan lost nothing" in screen
    assert len(play(["recommend plum", "quit"])[1].dialogues) == 3


def test_a_person_answers_volunteers_rates_and_comments(play):
    lines = ["purple", "Red, size=big", "dear", "5", "0,8", "too slow", "leave"]
    _, log = play(lines, "--agent", "ask-all", "--seed", 0)
    rated, unrated = log.dialogues
    red, big = log.catalog.value_id("color", "red"), log.catalog.value_id("size", "big")
    assert rated.turns[0] == Turn(1, red, big) and log.catalog.items[rated.recommended].name == "rose"
    assert (rated.rating, rated.comment, rated.customer, log.population) == (0.8, "too slow", None, None)
    assert unrated.lost_patience and unrated.rating is None
