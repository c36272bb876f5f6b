"""What a server's refusal means, and what would cure it."""

from __future__ import annotations

import re

from garden_gym import InputError

from .keys import Key

_PASSING = (408, 409, 429)  # The only statuses below 500 that another attempt may cure.

_FILTER = r"content[_ ](filter|policy|management)|invalid_prompt|content exists risk"
# The words of a refusal, the setting that it can be due to, and the advice.
_ADVICE = (
    (_FILTER, None, "the server's content filter refused the chat: check the catalog's words, or the filter"),
    (
        r"thought_signature|reasoning_content",
        "lost_calls",
        "the server wants its own messages back, and these were not kept: in an exam, delete the log's "
        ".pending file to start the unfinished dialogues again",
    ),
    (
        r"tool.choice|response.format|schema|\benum\b|\bstrict\b",
        "constrain",
        "the server may not take this constraint: try the other --constrain (constrain=), or none",
    ),
    (
        r"\b(system|developer) (role|message|prompt|instruction)|\broles?\b",
        "system_role",
        "if the model takes no system message, add --no-system-role (system_role=False)",
    ),
)


class TransportError(ConnectionError):
    """A reply never arrived. The exam counts this apart from the agent's mistakes, and can ask again.

    `permanent` says that the server refused the request itself, and will refuse it again.
    """

    def __init__(self, *args: object, permanent: bool = False) -> None:
        super().__init__(*args)
        self.permanent = permanent


def status_error(status: int, body: str, key: Key, **in_use: bool) -> Exception:
    """The error for a status, with advice only about the settings that are `in_use`."""
    problem = f"the server answered {status}: {key.quote(body)}"
    if status in (401, 403):
        fix = "no key was sent: name its variable with --api-key-env (api_key_env=)"
        return InputError(f"{problem}; {f'check the key in {key.variable}' if key.variable else fix}")
    if status == 404:
        fix = "check the model's name, and that the base URL ends as the server expects, often in /v1"
        return InputError(f"{problem}; {fix}")
    if status >= 500 or status in _PASSING:
        return TransportError(problem)
    for words, setting, advice in _ADVICE:
        if (setting is None or in_use[setting]) and re.search(words, body, re.IGNORECASE):
            return TransportError(f"{problem}; {advice}", permanent=True)
    return TransportError(problem, permanent=True)
