"""The finished work of a suite, kept in one file so that a later run can carry on."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, cast

from garden_gym import InputError
from garden_gym._support import check_version, read_text, write_text

from .levels import Level
from .marking import Mark, Scale

FILE, FORMAT, VERSION = "progress.json", "garden-gym-suite", 1


class Ledger:
    """Shops are known by fingerprint and runs by digest, so what has changed is simply not found."""

    def __init__(self, folder: Path | None) -> None:
        self._path = folder and folder / FILE
        self._scales: dict[str, Scale] = {}
        self._marks: dict[str, dict[str, Mark]] = {}
        if self._path and self._path.exists():
            self._read(self._path)

    def scale(self, level: Level) -> Scale | None:
        """The level's, if it was solved."""
        return self._scales.get(level.fingerprint)

    def find(self, level: Level, digest: str | None, sample: str) -> Mark | None:
        """An exact mark, or one from the same `sample`."""
        marks = self._marks.get(level.fingerprint, {})
        return marks.get(f"{digest}") or marks.get(f"{digest} {sample}")

    def add(self, level: Level, scale: Scale, marks: list[tuple[str | None, Mark]], sample: str) -> None:
        """Keep the figures of the runs that have a digest, and save."""
        self._scales[level.fingerprint] = scale
        kept = self._marks.setdefault(level.fingerprint, {})
        for digest, mark in marks:
            if digest and mark.satisfaction is not None:
                kept[digest if mark.method == "exact" else f"{digest} {sample}"] = mark
        if self._path:
            shops = {
                key: scale._asdict()
                | {"marks": {run: mark._asdict() for run, mark in self._marks[key].items()}}
                for key, scale in self._scales.items()
            }
            write_text(self._path, json.dumps({"format": FORMAT, "version": VERSION, "shops": shops}) + "\n")

    def _read(self, path: Path) -> None:
        try:
            data = json.loads(read_text(path))
            if data["format"] != FORMAT:
                raise KeyError("format")
            check_version(data.get("version"), VERSION, path)
            for key, shop in data["shops"].items():
                self._scales[key] = Scale(float(shop["floor"]), float(shop["optimum"]))
                self._marks[key] = {run: _mark(mark) for run, mark in shop["marks"].items()}
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{path} is damaged, or garden-gym suite did not write it: move it, or name another --out"
            ) from error


def _mark(data: dict[str, Any]) -> Mark:
    method = {"exact": "exact", "sampled": "sampled"}[data["method"]]
    figures = float(data["satisfaction"]), float(data["margin"])
    return Mark(cast(Any, method), *figures, data.get("note"), int(data["dialogues"]))
