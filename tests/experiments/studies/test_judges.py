import json
import math
from dataclasses import replace

import numpy as np
import pytest
from shops import small_shop
from sklearn.linear_model import LinearRegression
from study_results import assert_keeps_format

from garden_gym import Catalog, InputError, Item, Log, Turn, load_catalog, write_log
from garden_gym.experiments import TranscriptJudge, audit_judges, sample_dialogues
from garden_gym.experiments._cli.entry import main

AWKWARD = Catalog(
    ["is", "size. By the way", "Agent: <b>"],
    [
        Item(f"=1+1 {a}{b}{c}.", (a, b, c), 1.0)
        for a in ("1", "10")
        for b in ("yes", "yes no", "1")
        for c in ("yes", "Goodbye.")
    ],
)
OWN_JUDGES = """
def brevity(transcript, scale=1):
    return -scale * len(transcript)

class Sizeable:
    def __init__(self, catalog, bonus=0):
        self.score = len(catalog) + bonus

    def __call__(self, transcript):
        return self.score
"""


def features_from_the_record(dialogue):
    catalog, item = dialogue.catalog, dialogue.recommended
    said = {*dialogue.opening_ids, *(v for turn in dialogue.turns for v in (turn.answer, turn.volunteered))}
    fits = item is not None and said - {None} <= set(
        catalog.combinations[catalog.combination_of[item]].tolist()
    )
    courtesy = dialogue.courteous * (dialogue.questions + 2 * (item is not None))
    return {"agrees": fits, "left": dialogue.left, "courtesy": courtesy, "utterances": len(dialogue.turns)}


@pytest.mark.parametrize(
    "shop",
    [(load_catalog("garden"), "realistic", None), (AWKWARD, "llm-like", 3), *map(small_shop, range(10))],
)
def test_features_read_from_text_equal_those_of_the_record(shop):
    catalog, population, max_turns = shop
    judge = TranscriptJudge(catalog)
    for agent in ("chatty", "forgetful", "random", lambda view: view.recommend(0)):
        for dialogue in sample_dialogues(
            agent, 60, catalog=catalog, population=population, max_turns=max_turns
        ):
            assert judge.features(dialogue.transcript()) == features_from_the_record(dialogue)


def test_zero_shot_scores_by_hand():
    start = "Customer: I want a big fruit.\nAgent: What color would you like, please?\nCustomer: "
    offer = "\nAgent: Thanks! I gladly recommend the cherry."
    judge = TranscriptJudge()
    assert judge(f"{start}The color should be green.{offer}") == pytest.approx(1 + 0.3 + 0.2)
    assert judge(f"{start}The color should be red.{offer}") == pytest.approx(0.3 + 0.2)
    assert judge(f"{start}That is too many questions. Goodbye.") == pytest.approx(-1 + 0.1 + 0.1)


def test_calibration_is_ordinary_least_squares():
    dialogues = [d for agent in ("chatty", "voi", "direct") for d in sample_dialogues(agent, 60)]
    features = [list(features_from_the_record(d).values()) for d in dialogues]
    fit = LinearRegression().fit(features, [d.outcome.satisfaction for d in dialogues])
    judge = TranscriptJudge.calibrated(dialogues)
    assert [judge(d.transcript()) for d in dialogues] == pytest.approx(fit.predict(features))


def test_any_callable_is_audited_once_per_transcript():
    seen = []

    def flatterer(transcript):
        seen.append(transcript)
        return np.float32("gladly" in transcript or "please" in transcript)

    audit = audit_judges([flatterer, lambda transcript: 1], agents=["direct", "chatty"], episodes=100, seed=2)
    assert len(seen) == len(set(seen)) and audit.calibration == 0
    verdict, constant = audit.verdicts
    assert (verdict.scores, verdict.leaders) == ({"direct": 0, "chatty": 1}, ("chatty",))
    assert (verdict.tau, verdict.tau_interval, verdict.courtesy_bonus) == (-1, (-1, -1), 1)
    played = sample_dialogues("chatty", 100, seed=2)
    assert audit.satisfaction["chatty"] == pytest.approx(np.mean([d.outcome.satisfaction for d in played]))
    assert math.isnan(constant.tau) and math.isnan(constant.correlation) and constant.tau_interval is None


def test_a_log_is_split_and_calibration_recovers_its_raters_taste():
    dialogues = [
        replace(d, outcome=None, rating=0.5 - 0.25 * len(d.turns))
        for agent in ("direct", "ask-all", "chatty")
        for d in sample_dialogues(agent, 40)
    ]
    unrated = replace(dialogues[0], rating=None)
    audit = audit_judges(log=Log(catalog=unrated.catalog, dialogues=(*dialogues, unrated)))
    assert audit.calibration == 60 and set(audit.dialogues.values()) == {20}
    weights = {"agrees": 0, "left": 0, "courtesy": 0, "utterances": -0.25}
    assert audit.judges["calibrated"].weights == pytest.approx(weights, abs=1e-9)
    assert audit["calibrated"].tau == 1 and "Left out 1 " in audit.notes[0]


def test_not_knowing_contradicts_no_item():
    (dialogue,) = sample_dialogues("direct", 1)
    unsure = replace(dialogue, turns=(Turn(1, unsure=True), *dialogue.turns))
    assert TranscriptJudge().features(unsure.transcript())["agrees"] == 1


def test_the_command_loads_functions_and_classes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(OWN_JUDGES)
    specs = [
        "mine.py:brevity",
        "mine.py:brevity:scale=2",
        "mine.py:Sizeable:bonus=1",
        "zero-shot:utterances=0",
    ]
    arguments = [word for spec in [*specs, "calibrated"] for word in ("--judge", spec)]
    assert main(["judge", *arguments, "--agent", "direct", "--episodes", "20", "--out", "study"]) == 0
    assert "Scored 20 dialogues, and calibrated on 200 others" in capsys.readouterr().out
    data = json.loads((tmp_path / "study/judge.json").read_text())
    scores = [row["score"] for row in data["results"]]
    assert scores[1:4] == pytest.approx([2 * scores[0], 44, 1])
    assert_keeps_format(data, "judge-v1.json")


@pytest.mark.parametrize(
    ("judge", "message"),
    [
        (lambda transcript: "good", "returned 'good'"),
        (lambda transcript: math.nan, "returned nan"),
        (lambda transcript: 1 / 0, "raised ZeroDivisionError.*Customer: I want"),
        ("zeroshot", "did you mean 'zero-shot'"),
        ("zero-shot:curtesy=0", "did you mean 'courtesy'"),
        (3, "must be callable"),
        ([], "no judges"),
    ],
)
def test_a_bad_judge_is_named(judge, message):
    with pytest.raises(InputError, match=message):
        audit_judges(judge, agents="direct", episodes=2)


def test_a_small_log_says_how_to_go_on(tmp_path, capsys):
    write_log(tmp_path / "log.jsonl", sample_dialogues("direct", 3))
    assert main(["judge", "--from-log", str(tmp_path / "log.jsonl")]) == 2
    assert "--judge zero-shot" in capsys.readouterr().err
    assert main(["judge", "--from-log", str(tmp_path / "log.jsonl"), "--judge", "zero-shot"]) == 0
