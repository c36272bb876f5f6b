"""The `openai` client, set up for a host that may not be OpenAI's."""

from __future__ import annotations

import os
import queue
import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from garden_gym import InputError


def checked_url(base_url: str) -> str:
    """The address without its last slash. An error never quotes it, since it may hold a secret."""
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


def open_client(openai: Any, base_url: str, key: str, timeout: float, retries: int) -> Any:
    """A client each of whose attempts ends within `timeout` seconds."""

    class Punctual(openai.DefaultHttpxClient):  # type: ignore[misc]
        def send(self, request: Any, **options: Any) -> Any:
            return _send_within(timeout, super().send, request, options)

    key, http, url = key or "none", Punctual(), urlsplit(base_url)
    is_openai = url.scheme == "https" and f".{url.netloc}".endswith(".api.openai.com")
    client = openai.OpenAI(
        base_url=base_url,
        api_key=key,
        timeout=timeout,
        max_retries=retries,
        default_headers=None if is_openai else _headers_for_others(openai, key),
        http_client=http,
    )
    weakref.finalize(client, http.close)
    return client


def _headers_for_others(openai: Any, key: str) -> dict[str, object]:
    """Cancels the headers that the client takes from OpenAI's environment variables for any host."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    custom = [line.partition(":")[0].strip() for line in lines if ":" in line]
    needed = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    names = ["OpenAI-Organization", "OpenAI-Project", *custom]
    return {name: needed.get(name.lower(), openai.Omit()) for name in names}


def _send_within(seconds: float, send: Callable[..., Any], request: Any, options: dict[str, Any]) -> Any:
    """The client's own limit is on each read, so a reply that trickles would never reach it."""
    http = sys.modules[type(request).__module__.partition(".")[0]]  # httpx or httpx2, by openai's version.
    deadline, arrived = time.monotonic() + seconds, queue.SimpleQueue[Any]()

    def fetch() -> None:
        try:
            response, body = send(request, **options | {"stream": True}), bytearray()
            for chunk in response.iter_raw():
                if time.monotonic() > deadline:
                    response.close()
                    return
                body += chunk
            status, headers = response.status_code, response.headers
            arrived.put(http.Response(status, headers=headers, content=bytes(body), request=request))
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=fetch, daemon=True).start()
    try:
        result = arrived.get(timeout=seconds)
    except queue.Empty:
        raise http.ReadTimeout("the reply took too long", request=request) from None
    if isinstance(result, Exception):
        raise result
    return result
