"""The Flask application, and the Waitress server that runs it."""

from __future__ import annotations

import logging
import socket
from collections.abc import Callable, Collection

import jinja2
from flask import Flask, render_template, request
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from ..._evaluate import describe_outcome
from ..._output import figure, percent
from .. import Staff, Store
from .guards import MAX_BODY, guard
from .participants import participant_pages
from .researcher import researcher_pages

_TROUBLES = {
    404: "There is no such page.",
    405: "There is no such page.",
    413: "That was too long to send.",
    500: "The server could not do that. What you did before is safe: please try again.",
}


def make_app(
    store: Store,
    staff: Staff,
    *,
    most: int,
    report: Callable[[str], None],
    hosts: Collection[str] = (),
    https: bool = False,
) -> Flask:
    """The pages of a study with room for `most` people in each role. `report` hears of failing agents."""
    app = Flask(__name__)
    app.jinja_options = {"undefined": jinja2.StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    catalog, population, _ = store.study.shop
    app.jinja_env.globals.update(study=store.study, catalog=catalog, population=population)
    app.jinja_env.globals.update(figure=figure, percent=percent, describe_outcome=describe_outcome)
    guard(app, store.cookie_key, hosts, https=https)
    app.register_blueprint(participant_pages(store, staff, most, report))
    app.register_blueprint(researcher_pages(store))

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[str, int, list[tuple[str, str]]]:
        code = error.code or 500
        page = render_template("trouble.html", message=_TROUBLES.get(code, error.description))
        return page, code, error.get_headers(request.environ)

    return app


def run_server(app: Flask, listener: socket.socket, prefix: str) -> None:
    """Answer requests until Ctrl-C. `prefix` is the path under which a proxy shows the pages."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever a request waits.
    create_server(
        app,
        sockets=[listener],
        url_prefix=prefix,
        threads=32,
        connection_limit=500,
        channel_timeout=30,
        asyncore_use_poll=True,
        max_request_body_size=16 * MAX_BODY,  # Up to here, the application's own page explains.
    ).run()
