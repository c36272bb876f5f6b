from shops import ROOT

import garden_gym


def test_the_citation_names_this_version():
    lines = (ROOT / "CITATION.cff").read_text(encoding="utf-8").splitlines()
    assert f"version: {garden_gym.__version__}" in lines
