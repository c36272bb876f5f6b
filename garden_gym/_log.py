"""Logs of dialogues, as JSON Lines.

Every line is one dialogue. The first line of each run also carries `setup`: the whole catalog, the
population and the seed. So a log needs no other file, and logs can be appended and concatenated.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ._catalog import Catalog
from ._dialogue import Dialogue
from ._errors import InputError, check_count
from ._files import StrPath, atomic_path
from ._log_records import Record, from_record, to_record
from ._population import Population
from ._reading import CatalogSource, load_catalog, read_text
from ._version import __version__

LOG_FORMAT = "garden-gym-log"
LOG_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Log:
    """A log's dialogues, and the setup of its first run. `problems` names each skipped line."""

    catalog: Catalog
    dialogues: tuple[Dialogue, ...]
    population: Population | None = None
    seed: int | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    problems: tuple[str, ...] = ()


@contextmanager
def open_log(
    path: StrPath,
    catalog: Catalog,
    *,
    population: Population | None = None,
    seed: int | None = None,
    settings: Mapping[str, object] | None = None,
    append: bool = False,
) -> Iterator[Callable[[Dialogue], None]]:
    """Yield a function that writes one dialogue.

    A new log appears only when the block ends well. With `append`, each dialogue is on disk as soon
    as it is written, after those already there.
    """
    stamp = {
        "format": LOG_FORMAT,
        "version": LOG_VERSION,
        "catalog_fingerprint": catalog.fingerprint,
        "population_fingerprint": population and population.fingerprint,
    }
    setup = {
        "package_version": __version__,
        "seed": seed,
        "settings": dict(settings or {}),
        "population": population and population.to_dict(),
        "catalog": catalog.to_dict(),
    }
    unwritten = {"setup": setup}
    with ExitStack() as stack:
        target = _ready_to_append(Path(path), catalog) if append else stack.enter_context(atomic_path(path))
        file = stack.enter_context(target.open("a", encoding="utf-8", errors="backslashreplace", newline=""))

        def write(dialogue: Dialogue) -> None:
            if dialogue.catalog != catalog:
                raise InputError("a log holds the dialogues of one catalog")
            file.write(json.dumps(stamp | to_record(dialogue) | unwritten, ensure_ascii=False) + "\n")
            unwritten.clear()
            if append:
                file.flush()

        yield write


def write_log(
    path: StrPath,
    dialogues: Iterable[Dialogue],
    *,
    population: Population | None = None,
    seed: int | None = None,
) -> None:
    """Write dialogues of one catalog as a log, atomically."""
    listed = list(dialogues)
    if not listed:
        raise InputError("there are no dialogues to write")
    with open_log(path, listed[0].catalog, population=population, seed=seed) as write:
        for dialogue in listed:
            write(dialogue)


def read_log(path: StrPath, *, catalog: CatalogSource | None = None, skip_bad: bool = False) -> Log:
    """Read a log. `catalog` is needed only if the line that holds it was cut away.

    A bad line is an error that gives its number or, with `skip_bad`, an entry of `problems`.
    """
    records, problems = _records(read_text(path))
    for _, record in records:
        version = record.get("version")
        if isinstance(version, int | float) and version > LOG_VERSION:
            raise InputError(
                f"{path} has log version {version}, newer than {LOG_VERSION}: upgrade garden-gym"
            )
    setup = next((record["setup"] for _, record in records if isinstance(record.get("setup"), dict)), {})
    if not records:
        raise InputError(f"{path} is not a garden-gym log: no line is a JSON object")
    if "catalog" in setup:
        stored = Catalog.from_dict(setup["catalog"])
    elif catalog is not None:
        stored = load_catalog(catalog)
    else:
        raise InputError(f"{path} has no line with the log's setup: name its catalog")

    dialogues = []
    for number, record in records:
        try:
            if record.get("catalog_fingerprint", stored.fingerprint) != stored.fingerprint:
                raise InputError("it was recorded with another catalog")
            dialogues.append(from_record(record, stored))
        except InputError as error:
            problems.append((number, str(error)))
    reports = tuple(f"line {number}: {problem}" for number, problem in sorted(problems))
    if reports and not (skip_bad and dialogues):
        raise InputError(f"{path}, {reports[0]}")
    return Log(
        catalog=stored,
        dialogues=tuple(dialogues),
        population=Population.from_dict(setup["population"]) if setup.get("population") else None,
        seed=None if setup.get("seed") is None else check_count("the log's seed", setup["seed"]),
        settings=setup.get("settings") or {},
        problems=reports,
    )


def _records(text: str) -> tuple[list[tuple[int, Record]], list[tuple[int, str]]]:
    records, problems = [], []
    # Not splitlines(), which also breaks at characters that JSON strings may hold.
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if line := line.strip().lstrip("\ufeff"):
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if isinstance(record, dict):
                records.append((number, record))
            else:
                problems.append((number, "it is not a complete JSON object"))
    return records, problems


def _ready_to_append(path: Path, catalog: Catalog) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            if file.tell():
                file.seek(0)
                first, _ = _records(file.readline().decode("utf-8", "replace"))
                if not first or first[0][1].get("catalog_fingerprint") != catalog.fingerprint:
                    raise InputError(
                        f"{path} exists and is not a UTF-8 log of this catalog: name another file"
                    )
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # A line cut off by a crash must not spoil the next.
                    file.write(b"\n")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    return path
