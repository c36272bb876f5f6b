"""What of docs/examples needs no heavy library. `make examples` runs all four in full."""

import runpy

import numpy as np
import pytest
from shops import ROOT

EXAMPLES = ROOT / "docs/examples"


def figures(capsys):
    rows = (line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    return {name: float(figure) for figure, name in rows}


def test_a_short_run_of_the_cleanrl_style_file_learns(monkeypatch, capsys):
    pytest.importorskip("torch")
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr("sys.argv", ["train_cleanrl.py", "--steps", "64000"])
    runpy.run_path(str(EXAMPLES / "train_cleanrl.py"))
    shown = figures(capsys)
    assert shown["CleanRL-style PPO (exact)"] > shown["the likeliest item at once (exact)"]


def test_the_report_shows_the_references_and_fails_a_policy_below_the_likeliest_item(capsys):
    report = runpy.run_path(str(EXAMPLES / "report.py"))["report"]
    with pytest.raises(SystemExit, match="stubborn does not beat the likeliest item"):
        report("stubborn", lambda observations, masks: np.full(len(masks), masks.shape[1] - 2))
    shown = figures(capsys)
    assert shown.pop("stubborn (exact)") < 0.2328
    assert 0.5 < shown.pop("the best script (exact)") < 0.5633
    assert shown == {
        "the likeliest item at once (exact)": 0.2328,
        "handing over at once (exact)": 0.2808,
        "the optimum (exact)": 0.5633,
    }
