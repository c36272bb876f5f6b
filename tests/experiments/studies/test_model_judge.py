import json
import math

import numpy as np
import pytest
from chat_server import chat_server, completion, failure

from garden_gym import InputError, Log
from garden_gym.experiments import audit_judges, sample_dialogues
from garden_gym.experiments._cli.entry import main


def transcript_in(messages):
    return messages[-1]["content"].partition("\n\n")[0]


def test_a_model_sees_each_transcript_once_and_nothing_else():
    seen = []

    def grader(messages):
        seen.append(messages)
        return "1" if "Goodbye" in transcript_in(messages) else "5"

    audit = audit_judges("zero-shot", model=grader, agents="ask-all", rules="v1")
    played = sample_dialogues("ask-all", 50, rules="v1")
    assert audit.dialogues == {"ask-all": 50} and list(audit.judges) == ["zero-shot", "grader"]
    assert audit["grader"].scores == pytest.approx({"ask-all": 5 - 4 * np.mean([d.left for d in played])})
    transcripts = list(map(transcript_in, seen))
    assert len(set(transcripts)) == len(seen) <= 75 and {d.transcript() for d in played} <= set(transcripts)
    assert len({json.dumps(m).replace(json.dumps(transcript_in(m))[1:-1], "") for m in seen}) == 1


def test_a_local_models_score_is_its_expected_grade():
    class Local:
        __call__ = None

        def chances(self, messages, options):
            return [{"2": 0.25, "5": 0.75}.get(option, 0) for option in options]

    assert audit_judges([], model=Local(), agents="direct", episodes=3)["Local"].scores == {"direct": 4.25}


@pytest.mark.parametrize(
    ("reply", "grade"),
    [
        *((reply, 4) for reply in ("4", " **4**.\n", "Grade: 4/5", "<think>1 or 2?</think>4")),
        *((reply, math.nan) for reply in ("", None, "45", "4.5", "3 or 4", "6", "4/10", "Not 4", "<think>4")),
    ],
)
def test_a_grade_is_never_guessed(reply, grade):
    verdict = audit_judges([], model={"m": lambda messages: reply}, agents="direct", episodes=1)["m"]
    assert verdict.scores["direct"] == pytest.approx(grade, nan_ok=True)
    assert verdict.unreadable == 2 * math.isnan(grade)  # The courteous wording too.


def test_lost_grades_are_counted_and_left_out_on_both_sides(capsys):
    def respond(request):
        transcript = transcript_in(request["messages"])
        if "tree" in transcript:
            return failure(500) if "gladly" in transcript else completion("3", finish="length")
        return completion(str(1 + len(transcript) % 5))

    with chat_server(respond) as server:
        command = ["judge", "--rules", "v1", "--model", "m", "--base-url", server.url, "--retries", "0"]
        command += ["--judge", "zero-shot", "--agent", "ask-all", "--episodes", "30", "--json"]
        assert main(command) == 2
    printed = capsys.readouterr()
    verdict = json.loads(printed.out)["judges"][1]
    assert "Left out" in printed.err
    lost = [text for request in server.requests if "tree" in (text := transcript_in(request["messages"]))]
    assert (
        0 < verdict["failed"] == sum("gladly" in text for text in lost) == len(lost) - verdict["unreadable"]
    )
    kept = [d for d in sample_dialogues("ask-all", 30, rules="v1") if "tree" not in d.transcript()]
    pairs = np.array([(len(d.transcript()) % 5, d.outcome.satisfaction) for d in kept])
    assert verdict["correlation"] == pytest.approx(np.corrcoef(pairs.T)[0, 1])


def test_a_model_that_gives_no_grade_is_given_up(capsys):
    with chat_server(lambda request: completion("It went well.")) as server:
        command = ["judge", "--model", "m", "--base-url", server.url, "--agent", "direct"]
        assert main(command) == 2
    printed = capsys.readouterr()
    assert len(server.requests) == 10 and "It went well." in printed.err and "zero-shot" in printed.out


def test_a_clients_own_error_loses_only_that_grade():
    calls = iter(range(100))
    audit = audit_judges(
        [], model={"m": lambda m: "3" if next(calls) != 1 else {}["rate"]}, agents="direct", episodes=9
    )
    assert (audit["m"].failed, audit["m"].scores) == (1, {"direct": 3}) and "KeyError" in audit.notes[0]


def test_a_long_log_is_sampled_for_a_model_unless_more_is_asked_for():
    dialogues = tuple(sample_dialogues("direct", 60))
    options = {"model": lambda messages: "3", "log": Log(catalog=dialogues[0].catalog, dialogues=dialogues)}
    audit = audit_judges([], **options)
    assert audit.dialogues == {"direct": 50} and "at most 50" in audit.notes[0]
    assert audit_judges([], episodes=2000, **options).dialogues == {"direct": 60}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("gpt", "must be a function"),
        ({"m": 3}, "must be a function"),
        (lambda m: 4, "returned 4 instead of text"),
    ],
)
def test_a_bad_model_is_named(model, message):
    with pytest.raises(InputError, match=message):
        audit_judges([], model=model, agents="direct", episodes=1)
