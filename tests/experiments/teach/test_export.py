import json

import pytest
from command_line import refusal, run_json
from shops import ROOT

from garden_gym import GardenShopTextEnv
from garden_gym.experiments import optimal_chats, sample_dialogues


@pytest.mark.parametrize("rules", ["v0", "v1"])
@pytest.mark.parametrize("tools", [False, True])
def test_the_export_replays_as_the_optimal_agents_dialogues(capsys, tmp_path, tools, rules):
    out = tmp_path / "chats.jsonl"
    flags = "--rules", rules, "--episodes", 80, *["--tools"] * tools
    assert run_json(capsys, "export", "--out", out, *flags)["exact"]
    env, lines = GardenShopTextEnv(rules=rules), out.read_text(encoding="utf-8").splitlines()
    for line, optimal in zip(
        lines, sample_dialogues("optimal", 80, seed=1, population=env.population), strict=True
    ):
        chat, heard = json.loads(line), env.reset(seed=None if optimal.episode else 1)[0]
        briefing, *messages = chat["messages"]
        assert briefing["content"].startswith(env.briefing) and ("tools" in chat) == tools
        for customer, agent, turn in zip(messages[::2], messages[1::2], optimal.turns, strict=True):
            assert (customer["content"], agent["role"]) == (heard, "assistant")
            heard, _, _, _, info = env.step(json.dumps(agent["tool_calls"]) if tools else agent["content"])
            assert info["action"] == turn.action


@pytest.mark.parametrize(("file", "rules"), [("chats-v1.jsonl", None), ("chats-v1-rules-v1.jsonl", "v1")])
def test_the_stored_sample_is_what_is_exported(file, rules):
    sample = (ROOT / "tests/data/formats" / file).read_text(encoding="utf-8").splitlines()
    assert list(map(json.loads, sample)) == [
        *optimal_chats(1, rules=rules),
        *optimal_chats(1, rules=rules, tools=True),
    ]


def test_bad_input_leaves_the_old_file(capsys, tmp_path):
    out = tmp_path / "chats.jsonl"
    out.write_text("old")
    assert "episodes must be" in refusal(capsys, "export", "--out", out, "--overwrite", "--episodes", 0)
    assert out.read_text() == "old"


def test_an_existing_file_is_replaced_only_on_request(capsys, tmp_path):
    out = tmp_path / "chats.jsonl"
    out.write_text("old")
    assert "--overwrite" in refusal(capsys, "export", "--out", out) and out.read_text() == "old"
    assert run_json(capsys, "export", "--out", out, "--episodes", 2, "--overwrite")["episodes"] == 2
    assert len(out.read_text().splitlines()) == 2
