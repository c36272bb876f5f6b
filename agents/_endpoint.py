"""A language model behind an OpenAI-compatible server."""

from __future__ import annotations

import json
import os
import re
from typing import Any
from urllib.parse import urlsplit

from garden_gym import InputError
from garden_gym._support import check_count, check_number, require
from garden_gym._text import Json, Messages, Reply, call_text, tools_for, with_tool_calls

_SHORTEST_SECRET = 8  # Local servers take placeholders such as "x", which must not be blanked out of replies.
_PASSING = (408, 409, 429)  # The only statuses below 500 that another attempt may cure.


class TransportError(ConnectionError):
    """A reply never arrived. The exam counts this apart from the agent's mistakes, and can ask again.

    `permanent` says that the server refused the request itself, and will refuse it again.
    """

    def __init__(self, *args: object, permanent: bool = False) -> None:
        super().__init__(*args)
        self.permanent = permanent


class ChatEndpoint:
    """A chat agent that calls `model` at `base_url` through the official `openai` client.

    With `tools`, it is offered the actions as tool calls. `temperature` and `max_tokens` are sent only
    if given. Each attempt may take `timeout` seconds, and rate limits, server errors and time-outs are
    tried again `retries` times. The key is read from the variable `api_key_env`; without one, only
    OpenAI's own host is sent OPENAI_API_KEY. With `system_role=False`, the briefing opens the first user
    message. It can be called from several threads.
    """

    def __init__(
        self,
        *,
        model: str,
        base_url: str,
        tools: bool = False,
        system_role: bool = True,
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
        self.system_role = bool(system_role)
        self._is_openai = urlsplit(self.base_url)[:2] == ("https", "api.openai.com")
        self._variable = api_key_env or ("OPENAI_API_KEY" if self._is_openai else None)
        self._key = _read_key(self._variable, required=bool(api_key_env))
        self._forbids_parallel_calls = self.tools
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
        chat: list[Json] = with_tool_calls(messages) if self.tools else list(messages)
        request: Json = {"model": self.model, "messages": chat if self.system_role else _without_system(chat)}
        if self.tools:
            request["tools"] = tools_for(messages)
        if self.temperature is not None:
            request["temperature"] = self.temperature
        if self.max_tokens is not None:
            # OpenAI's newer models refuse the older name, which is the only one that many servers know.
            request["max_completion_tokens" if self._is_openai else "max_tokens"] = self.max_tokens
        # The client's errors may quote the key, so none of them is chained.
        try:
            response = self._send(request)
        except self._openai.APIStatusError as error:
            raise self._status_error(error.status_code, error.response.text) from None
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
        return reply._replace(text=self._hide_key(reply.text), retries=response.retries_taken)

    def _send(self, request: Json) -> Any:
        create = self._client.chat.completions.with_raw_response.create
        if not self._forbids_parallel_calls:
            return create(**request)
        try:
            return create(**request, parallel_tool_calls=False)
        except (self._openai.BadRequestError, self._openai.UnprocessableEntityError):
            # Some servers reject the field without naming it. Only a success without it shows the cause.
            response = create(**request)
            self._forbids_parallel_calls = False
            return response

    def _status_error(self, status: int, body: str) -> Exception:
        problem = f"the server answered {status}: {self._quote(body)}"
        if status in (401, 403):
            fix = "no key was sent: name its variable with --api-key-env (api_key_env=)"
            return InputError(f"{problem}; {f'check the key in {self._variable}' if self._variable else fix}")
        if status == 404:
            fix = "check the model's name, and that the base URL ends as the server expects, often in /v1"
            return InputError(f"{problem}; {fix}")
        if status >= 500 or status in _PASSING:
            return TransportError(problem)
        if self.system_role and re.search(r"\b(system|roles?)\b", body, re.IGNORECASE):
            problem += "; if the model takes no system message, add --no-system-role (system_role=False)"
        return TransportError(problem, permanent=True)

    def _hide_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text

    def _quote(self, text: str) -> str:
        if self._key:
            text = re.sub(rf"(?<!\w){re.escape(self._key)}(?!\w)", "[key]", self._hide_key(text))
        return " ".join(text.split())[:300] or "(empty)"


def _without_system(chat: list[Json]) -> list[Json]:
    # One message, since the same models often insist that the roles alternate.
    if [message["role"] for message in chat[:2]] != ["system", "user"]:
        return chat
    return [{"role": "user", "content": f"{chat[0]['content']}\n\n{chat[1]['content']}"}, *chat[2:]]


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


def _read_key(variable: str | None, *, required: bool) -> str:
    key = os.environ.get(variable, "").strip() if variable else ""
    if required and not key:
        # The name is not quoted, in case it is the key itself.
        raise InputError("the key's environment variable is not set: give its name, not the key")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has: set it again")
    return key
