"""What every request must pass, and what every response carries."""

from __future__ import annotations

import hashlib
import re
import secrets
import threading
from collections.abc import Collection

from flask import Flask, Response, abort, request, session
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

MAX_BODY = 64_000

# A classroom, or everybody behind a proxy, shares one address.
_BY_BROWSER = RateLimitItemPerMinute(300, namespace="browser")
_BY_ADDRESS = RateLimitItemPerMinute(20_000, namespace="address")
_JOINS_BY_ADDRESS = RateLimitItemPerMinute(500, namespace="joins")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def guard(app: Flask, key: str, hosts: Collection[str], *, https: bool) -> None:
    """Give each browser a signed cookie, and refuse forged, oversized and too frequent requests.

    If there are `hosts`, it answers to no other name, so no web site can pass itself off as this machine.
    """
    app.config.update(
        SECRET_KEY=key,
        # Ports share their cookies, so each study names its own.
        SESSION_COOKIE_NAME=f"study-{hashlib.sha256(key.encode()).hexdigest()[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=https,
        SESSION_REFRESH_EACH_REQUEST=False,
        MAX_CONTENT_LENGTH=MAX_BODY,
    )
    limiter, counting = FixedWindowRateLimiter(MemoryStorage()), threading.Lock()

    @app.before_request
    def check() -> None:
        if hosts and re.sub(r":\d+$", "", request.host).strip("[]").lower() not in hosts:
            abort(400, "This server does not go by that name. Behind a proxy, start it with --public-url.")
        if request.endpoint in ("static", None):
            return
        limits = [(_BY_BROWSER, session["browser"])] if "browser" in session else []
        limits.append((_BY_ADDRESS, str(request.remote_addr)))
        if request.endpoint == "participant.join":
            limits.append((_JOINS_BY_ADDRESS, str(request.remote_addr)))
        with counting:  # Two threads in the storage at once can start the same timer, which raises.
            if not all(limiter.hit(*limit) for limit in limits):
                abort(429, "That was too much at once. Wait a minute, and carry on.", retry_after=60)
        if request.method == "POST":
            if "browser" not in session or not matches(request.form.get("token", ""), session["browser"]):
                abort(403, "That form has expired, or this browser refuses cookies.")
        elif "browser" not in session:
            session.permanent, session["browser"] = True, secrets.token_hex(16)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        if request.endpoint != "static":
            response.headers["Cache-Control"] = "no-store"  # So the back button shows the present state.
        return response


def matches(given: str, secret: str) -> bool:
    """Whether they are equal, in a time that does not show how nearly."""
    return secrets.compare_digest(given.encode(), secret.encode())
