"""A language model as a judge."""

from __future__ import annotations

import math
import re

import numpy as np

from garden_gym._text import Chat
from garden_gym.agents import TransportError

from ..._asking import MOST_LOST_IN_A_ROW, ask_model

_GRADES = ("1", "2", "3", "4", "5")
_TASK = (
    "You read a dialogue between a customer and a shop's agent, and grade how satisfied the customer is, "
    "from 1 (very unhappy) to 5 (very happy). Reply with one digit."
)
_GRADE = re.compile(r"(?:grade: ?)?([1-5])(?: ?/ ?5)?\.?", re.IGNORECASE)


class ModelJudge:
    """Grades a transcript from 1 to 5, or gives NaN. It counts the `unreadable` and `failed` transcripts."""

    def __init__(self, chat: Chat) -> None:
        self.chat = chat
        self.graded = self.unreadable = self.failed = self._lost_in_a_row = 0
        self.last_problem = ""

    def __call__(self, transcript: str) -> float:
        """The expected grade if the model gives chances, and otherwise the grade that it writes."""
        question = f"{transcript}\n\nHow satisfied is the customer, from 1 to 5?"
        messages = [{"role": "system", "content": _TASK}, {"role": "user", "content": question}]
        if hasattr(self.chat, "chances"):
            return float(np.dot(self.chat.chances(messages, _GRADES), list(map(int, _GRADES))))
        if self._lost_in_a_row >= MOST_LOST_IN_A_ROW:
            self.failed += 1
            return math.nan
        try:
            reply, spoken = ask_model(self.chat, messages)
        except TransportError as error:
            self.failed, self.last_problem = self.failed + 1, str(error)
            self._lost_in_a_row += 1
            return math.nan
        if grade := _GRADE.fullmatch(spoken.replace("*", "")):
            self.graded, self._lost_in_a_row = self.graded + 1, 0
            return float(grade[1])
        self.unreadable, self.last_problem = self.unreadable + 1, f"it replied {reply!r:.200}"
        self._lost_in_a_row += not self.graded  # One that has given a grade may give more.
        return math.nan

    def notes(self, name: str) -> list[str]:
        """What was left out, if anything."""
        note = (
            f"{name} graded {self.graded:,} transcripts. Left out: {self.unreadable:,} unreadable and "
            f"{self.failed:,} failed. In the last case, {self.last_problem}."
        )
        if self._lost_in_a_row >= MOST_LOST_IN_A_ROW:
            note += (
                f" After {MOST_LOST_IN_A_ROW} in a row it was asked no more, and the rest count as failed."
            )
        return [note] if self.last_problem else []
