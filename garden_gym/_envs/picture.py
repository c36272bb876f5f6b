"""A transcript as an RGB picture, drawn with a bundled bitmap font so that NumPy is enough."""

from __future__ import annotations

import textwrap
import warnings
from collections.abc import Sequence
from functools import cache
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from .._support import Bools

_HEIGHT, _WIDTH, _MARGIN = 480, 640, 12
_GLYPH_HEIGHT, _GLYPH_WIDTH, _PADDING, _GAP = 15, 9, 5, 5
_COLUMNS = 54
_PAPER, _INK = (250, 250, 246), (28, 32, 28)
_AGENT_BUBBLE, _CUSTOMER_BUBBLE = (205, 232, 205), (229, 229, 235)


def draw_transcript(lines: Sequence[str]) -> NDArray[np.uint8]:
    """Speech bubbles on a frame of fixed size, as video needs. A long dialogue scrolls."""
    strips = [_bubble_strip(line) for line in lines[-_HEIGHT // _GLYPH_HEIGHT :]]
    page = np.concatenate(strips)[-(_HEIGHT - 2 * _MARGIN) :]
    frame = np.full((_HEIGHT, _WIDTH, 3), _PAPER, dtype=np.uint8)
    frame[_MARGIN : _MARGIN + len(page)] = page
    return frame


def _bubble_strip(line: str) -> NDArray[np.uint8]:
    rows = textwrap.wrap(line, _COLUMNS, max_lines=8, placeholder="...")
    font, width = _font(), max(map(len, rows))
    if not font.keys() >= set("".join(rows)):
        _warn_of_missing_letters()
    ink = np.block([[font.get(letter, font["?"]) for letter in row.ljust(width)] for row in rows])
    ink = np.pad(ink, _PADDING)
    by_agent = line.startswith("Agent")
    left = _WIDTH - _MARGIN - ink.shape[1] if by_agent else _MARGIN
    strip = np.full((len(ink) + _GAP, _WIDTH, 3), _PAPER, dtype=np.uint8)
    bubble = _AGENT_BUBBLE if by_agent else _CUSTOMER_BUBBLE
    strip[: len(ink), left : left + ink.shape[1]] = np.where(ink[..., None], _INK, bubble)
    return strip


@cache  # Once, not for every frame.
def _warn_of_missing_letters() -> None:
    warnings.warn(
        'rgb_array frames show "?" for letters outside Latin, Greek and Cyrillic: '
        'render_mode="ansi" shows them all',
        stacklevel=1,
    )


@cache
def _font() -> dict[str, Bools]:
    glyphs = {}
    for line in (resources.files("garden_gym") / "data/font.hex").read_text(encoding="ascii").splitlines():
        if not line.startswith("#"):
            code, bits = line.split(":")
            pixels = np.unpackbits(np.frombuffer(bytes.fromhex(bits), dtype=np.uint8))
            glyphs[chr(int(code, 16))] = pixels.reshape(_GLYPH_HEIGHT, -1)[:, :_GLYPH_WIDTH].astype(np.bool_)
    return glyphs
