"""A language model as a judge."""

from __future__ import annotations

import math
import re

import numpy as np

from ..._asking import Asker

_GRADES = ("1", "2", "3", "4", "5")
_TASK = (
    "You read a dialogue between a customer and a shop's agent, and grade how satisfied the customer is, "
    "from 1 (very unhappy) to 5 (very happy). Reply with one digit."
)
_GRADE = re.compile(r"(?:grade: ?)?([1-5])(?: ?/ ?5)?\.?", re.IGNORECASE)


class ModelJudge(Asker):
    """Grades a transcript from 1 to 5, or gives NaN."""

    def __call__(self, transcript: str) -> float:
        """The expected grade if the model gives chances, and otherwise the grade that it writes."""
        question = f"{transcript}\n\nHow satisfied is the customer, from 1 to 5?"
        messages = [{"role": "system", "content": _TASK}, {"role": "user", "content": question}]
        if hasattr(self.chat, "chances"):
            return float(np.dot(self.chat.chances(messages, _GRADES), list(map(int, _GRADES))))
        grade = self.ask(messages, lambda reply: _GRADE.fullmatch(reply.replace("*", "")))
        return float(grade[1]) if grade else math.nan
