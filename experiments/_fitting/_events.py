"""Dialogues from a table with one row for each event, as a shop's own system can export it."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from garden_gym import Catalog, Dialogue, InputError, Log, Turn, load_catalog, read_log
from garden_gym._errors import unknown_name
from garden_gym._files import StrPath
from garden_gym._log_lines import file_start
from garden_gym._log_records import room_for
from garden_gym._reading import CatalogSource, Table, read_table
from garden_gym._reading.cells import fold, is_missing

from ._names import Names

COLUMNS = ("dialogue", "event", "attribute", "value")
EVENTS = ("state", "ask", "tell", "recommend", "goal", "right", "rating")

_ID_COLUMNS = ("dialogue", "dialogue_id", "dialog", "dialog_id")
_VERDICTS = dict.fromkeys(("yes", "y", "true", "t", "1", "1.0"), True) | dict.fromkeys(
    ("no", "n", "false", "f", "0", "0.0"), False
)
_LOG_KEY = re.compile(rb'"garden-gym-log"[,\s]|"\s*(opening|turns|setup)\s*"\s*:', re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class EventLog(Log):
    """The dialogues of a table, and what its reader had to choose."""

    warnings: tuple[str, ...] = ()


class _Event(NamedTuple):
    row: int
    kind: str
    attribute: str
    value: str


def read_dialogues(
    path: StrPath,
    *,
    catalog: CatalogSource | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Log:
    """Read a garden-gym log or a table of events, whichever the file is, skipping bad dialogues."""
    is_pipe = os.path.exists(path) and not os.path.isfile(path)
    if is_pipe or _LOG_KEY.search(file_start(path).replace(b"\0", b"")):
        log = read_log(path, catalog=catalog, skip_bad=True)
        advice = ""
    else:
        expect = (*COLUMNS, *_ID_COLUMNS[1:], "step")
        table = read_table(path, expect=expect, sheet=sheet, encoding=encoding)
        log = _read_events(table, load_catalog("garden" if catalog is None else catalog))
        advice = " (if this is not the garden's log, name its catalog)" if catalog is None else ""
    if not log.dialogues or len(log.problems) > max(len(log.dialogues), 10):
        count = f"; {len(log.problems) - 1:,} more are bad too" if len(log.problems) > 1 else ""
        raise InputError(f"{path}, {log.problems[0]}{count}{advice}")
    return log


def _read_events(table: Table, catalog: Catalog) -> Log:
    positions = []
    for name in COLUMNS:
        position = table.find(*_ID_COLUMNS) if name == "dialogue" else table.find(name)
        if position is None:
            raise InputError(
                f"{table.source} has no column {name!r}: a table of dialogues needs the columns "
                f"{', '.join(COLUMNS)}, and this one has {', '.join(table.columns[:8]):.200}"
            )
        positions.append(position)
    kind_of = cache(fold)
    problems, events = [], defaultdict(list)
    for row, cells in enumerate(table.rows):
        dialogue, kind, attribute, value = (cells[position] for position in positions)
        if not dialogue:
            raise InputError(f"{table.where(row)}: the dialogue is blank; give every row its dialogue's id")
        events[dialogue].append(_Event(row, kind_of(kind), attribute, value))

    names, step, dialogues, dropped = Names(catalog, table), table.find("step"), [], 0
    for episode, (name, own) in enumerate(events.items()):
        builder = _Builder(names, table, own[0].row)
        try:
            if step is not None:
                own.sort(key=partial(builder.step, column=step))
            for event in own:
                builder.add(event)
            dialogues.append(builder.dialogue(episode))
            dropped += builder.dropped
        except InputError as error:
            problems.append((table.lines[builder.row], f"{error} (dialogue {name:.60})"))
    warnings = list(table.warnings)
    if dropped:
        warnings.append(
            f"Only the first statement after each answer is used: {dropped:,} more were left out."
        )
    return EventLog(
        catalog=catalog,
        dialogues=tuple(dialogues),
        warnings=tuple(warnings),
        problems=tuple(f"{table.unit} {line}: {problem}" for line, problem in sorted(problems)),
    )


class _Builder:
    """One dialogue, event by event. `row` is the one to blame for an error."""

    def __init__(self, names: Names, table: Table, row: int) -> None:
        self._names, self._table, self._catalog = names, table, names.catalog
        self.row, self.dropped = row, 0
        self._opening: dict[int, int] = {}
        self._turns: list[Turn] = []
        self._last_answer: int | None = None
        self._over = False
        self._items: dict[str, list[_Event]] = {"recommend": [], "goal": []}
        self._facts: dict[str, float] = {}

    def step(self, event: _Event, column: int) -> float:
        """Where an event stands in the dialogue."""
        self.row = event.row
        step = self._table.number(self._table.rows[event.row][column])
        if step is None and event.kind not in ("goal", "right", "rating"):
            raise InputError("the step is blank")
        return step or 0.0

    def add(self, event: _Event) -> None:
        """Take in the next event."""
        self.row, kind = event.row, event.kind
        if kind not in EVENTS:
            raise unknown_name("event", kind, EVENTS)
        if kind in ("right", "rating"):
            self._fact(event)
        elif kind == "goal":
            if event.value and not (is_missing(event.attribute) and is_missing(event.value)):
                self._items[kind].append(event)
        elif self._over and not (kind == "recommend" and self._items[kind]):
            raise InputError(
                f"{kind!r} comes after the recommendation or an unanswered question: "
                "keep each dialogue's rows in order, or number them in a column 'step'"
            )
        elif kind == "recommend":
            self._items[kind].append(event)
            self._over = True
        elif kind == "tell":
            self._turns.append(Turn(self._catalog.tell_action))
        elif kind == "ask":
            answer = self._names.answer(event.attribute, event.value)
            self._last_answer, self._over = len(self._turns), answer is None
            self._turns.append(Turn(self._names.attribute(event.attribute), answer))
        else:
            self._state(self._names.value(event.attribute, event.value))

    def dialogue(self, episode: int) -> Dialogue:
        """The dialogue, once all its events are in."""
        catalog, turns, first = self._catalog, self._turns, self.row
        item, wanted = self._item("recommend"), self._item("goal")
        self.row = first
        if item is not None:
            turns.append(Turn(catalog.tell_action + 1 + item))
        if not turns and not self._opening:
            raise InputError("nothing is said in this dialogue")
        return Dialogue(
            catalog=catalog,
            # The table has no turn limit, so nobody runs out of turns.
            max_turns=max(room_for(catalog, turns), len(turns) + 1),
            opening_ids=tuple(sorted(self._opening.values())),
            turns=tuple(turns),
            goal=None if wanted is None else int(catalog.combination_of[wanted]),
            rating=self._facts.get("rating"),
            episode=episode,
            details={"right": bool(self._facts["right"])} if "right" in self._facts else {},
        )

    def _state(self, value: int) -> None:
        if self._last_answer is None:
            if self._opening.setdefault(self._catalog.attribute_of[value], value) != value:
                raise InputError("the opening has two values of one attribute")
        elif self._turns[self._last_answer].volunteered is None:
            self._turns[self._last_answer] = self._turns[self._last_answer]._replace(volunteered=value)
        else:
            self.dropped += 1

    def _fact(self, event: _Event) -> None:
        if is_missing(event.value):
            if not is_missing(event.attribute):
                raise InputError(f"the {event.kind} belongs in the column 'value'")
            return
        if event.kind == "rating":
            fact = self._table.number(event.value)
        elif (fact := _VERDICTS.get(fold(event.value))) is None:
            raise InputError(f"right must be yes or no, not {event.value!r:.80}")
        if fact is not None and self._facts.setdefault(event.kind, fact) != fact:
            raise InputError(f"{event.kind!r} is given twice, with different values")

    def _item(self, kind: str) -> int | None:
        """The item that one row names, or that a row for each attribute describes."""
        events = self._items[kind]
        if not events:
            return None
        described = [event for event in events if not is_missing(event.attribute)]
        if described:
            values = set()
            for event in described:
                self.row = event.row
                values.add(self._names.value(event.attribute, event.value))
            return self._names.item_with(tuple(sorted(values)))
        self.row = events[-1].row
        if len({fold(event.value) for event in events}) > 1:
            raise InputError(f"{kind!r} names several items: keep one")
        return self._names.item(events[0].value)
