"""Frames of a transcript."""

import pytest

from garden_gym._envs import picture


def test_letters_that_the_font_lacks_warn_once():
    picture._warn_of_missing_letters.cache_clear()
    with pytest.warns(UserWarning, match="ansi") as caught:
        picture.draw_transcript(["Customer: Größe, ρόδο, роза"])
        assert not caught
        frames = [picture.draw_transcript([f"Customer: {name}"]) for name in ("玫瑰", "菊花", "??")]
    assert len(caught) == 1 and (frames[0] == frames[2]).all()
