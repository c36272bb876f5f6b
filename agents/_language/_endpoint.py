"""A language model behind an OpenAI-compatible server."""

from __future__ import annotations

import json
import os
import re
from urllib.parse import urlsplit

from garden_gym import InputError
from garden_gym._errors import check_count, check_number, require
from garden_gym._text._chat import Messages, Reply
from garden_gym._text._tools import TOOLS, Json, call_text, with_tool_calls

_KEY_VARIABLE = "OPENAI_API_KEY"
_SHORTEST_SECRET = 8  # Local servers take placeholders such as "x", which must not be blanked out of replies.
_FIXES = {
    401: "check the key in {variable}",
    403: "check the key in {variable}",
    404: "check the model's name, and that the base URL ends as the server expects, often in /v1",
}


class TransportError(ConnectionError):
    """A reply never arrived. The exam counts this apart from the agent's mistakes, and can ask again."""


class ChatEndpoint:
    """A chat agent that calls `model` at `base_url` through the official `openai` client.

    With `tools`, it is offered the actions as tool calls. `temperature` and `max_tokens` are sent only
    if given. Each attempt may take `timeout` seconds, and rate limits, server errors and time-outs are
    tried again `retries` times. The key is read from the variable `api_key_env`, by default
    OPENAI_API_KEY, which local servers may leave unset. It can be called from several threads.
    """

    def __init__(
        self,
        *,
        model: str,
        base_url: str,
        tools: bool = False,
        temperature: float | None = None,
        max_tokens: int | None = None,
        timeout: float = 120.0,
        retries: int = 4,
        api_key_env: str | None = None,
    ) -> None:
        if not isinstance(model, str) or not model.strip():
            raise InputError("name the model: there is no default")
        self.model, self.base_url, self.tools = model, _checked_url(base_url), bool(tools)
        self.temperature = None if temperature is None else check_number("temperature", temperature)
        self.max_tokens = None if max_tokens is None else check_count("max_tokens", max_tokens, 1)
        self._variable, self._key = api_key_env or _KEY_VARIABLE, _read_key(api_key_env)
        self._openai = require("openai", "llm")
        self._client = self._openai.OpenAI(
            base_url=self.base_url,
            api_key=self._key or "none",
            timeout=check_number("timeout", timeout, 0.001, 86_400),
            max_retries=check_count("retries", retries, 0, 100),
        )

    def __call__(self, messages: Messages) -> str:
        """The model's next message. A tool call comes back as JSON."""
        return self.complete(messages).text

    def __repr__(self) -> str:
        return f"ChatEndpoint(model={self.model!r}, base_url={self.base_url!r}, tools={self.tools})"

    def complete(self, messages: Messages) -> Reply:
        """The model's next message as `text`, with `cut_off`, the token counts and the `retries`."""
        request: Json = {"model": self.model, "messages": messages}
        if self.tools:
            request |= {"messages": with_tool_calls(messages), "tools": TOOLS}
        if self.temperature is not None:
            request["temperature"] = self.temperature
        if self.max_tokens is not None:
            # OpenAI's newer models refuse the older name, which is the only one that many servers know.
            is_openai = urlsplit(self.base_url).hostname == "api.openai.com"
            request["max_completion_tokens" if is_openai else "max_tokens"] = self.max_tokens
        # The client's errors may quote the key, so none of them is chained.
        try:
            response = self._client.chat.completions.with_raw_response.create(**request)
        except self._openai.APIStatusError as error:
            problem = f"the server answered {error.status_code}: {self._quote(error.response.text)}"
            if fix := _FIXES.get(error.status_code):
                raise InputError(f"{problem}; {fix.format(variable=self._variable)}") from None
            raise TransportError(problem) from None
        except self._openai.APITimeoutError:
            raise TransportError(f"the request timed out after {self._client.timeout:g} s") from None
        except self._openai.APIError as error:
            cause = self._quote(str(error.__cause__ or error))
            raise TransportError(f"no connection to {self.base_url}: {cause}") from None
        try:
            reply = _read_completion(json.loads(response.text))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise TransportError(
                f"the server sent no chat completion: {self._quote(response.text)}"
            ) from None
        return reply._replace(text=self._hide_key(reply.text), retries=getattr(response, "retries_taken", 0))

    def _hide_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text

    def _quote(self, text: str) -> str:
        if self._key:
            text = re.sub(rf"(?<!\w){re.escape(self._key)}(?!\w)", "[key]", self._hide_key(text))
        return " ".join(text.split())[:300] or "(empty)"


def _read_completion(body: Json) -> Reply:
    choice, usage = body["choices"][0], body.get("usage") or {}
    message = choice["message"]
    text = message.get("content") or message.get("refusal") or ""
    if isinstance(text, list):
        text = "".join(part.get("text") or "" for part in text)
    if calls := message.get("tool_calls"):
        text = "\n".join(call_text(c["function"]["name"], c["function"].get("arguments")) for c in calls)
    if not isinstance(text, str) or choice.get("finish_reason") == "error":
        raise ValueError
    prompt, completion = (
        count if isinstance(count := usage.get(key), int) else None
        for key in ("prompt_tokens", "completion_tokens")
    )
    return Reply(text, choice.get("finish_reason") in ("length", "content_filter"), prompt, completion)


def _checked_url(base_url: str) -> str:
    # The address is never quoted here, since it may hold a secret.
    try:
        parts = urlsplit(base_url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except (ValueError, AttributeError):
        valid = False
    if not valid:
        raise InputError("give the base URL in full, such as http://127.0.0.1:8000/v1: there is no default")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(
            "the base URL is logged, so it takes no password or query: keys go in the environment"
        )
    return parts.geturl().rstrip("/")


def _read_key(variable: str | None) -> str:
    key = os.environ.get(variable or _KEY_VARIABLE, "").strip()
    if variable and not key:
        # The name is not quoted, in case it is the key itself.
        raise InputError("the key's environment variable is not set: give its name, not the key")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable or _KEY_VARIABLE} holds characters that no key has: set it again")
    return key
