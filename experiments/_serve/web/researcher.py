"""The results page. The secret arrives in a form, so that it is in no address, Referer or access log."""

from __future__ import annotations

import io
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from flask import Blueprint, abort, redirect, render_template, request, send_file, session, url_for
from flask.typing import ResponseReturnValue

from garden_gym import InputError

from .. import MEASURES, ROLES, Store, export, outcome, table
from .guards import matches

_SECONDS_SIGNED_IN = 12 * 3600


def researcher_pages(store: Store) -> Blueprint:
    """All that lies under /results."""
    pages = Blueprint("researcher", __name__, url_prefix="/results")

    def onward() -> ResponseReturnValue:
        return redirect(url_for(".results"), 303)

    @pages.before_request
    def admit() -> ResponseReturnValue | None:
        if request.endpoint == "researcher.sign_in" or session.get("results_until", 0) > time.time():
            return None
        return render_template("sign_in.html"), 403

    @pages.post("/sign-in")
    def sign_in() -> ResponseReturnValue:
        if not matches(request.form.get("secret", "").strip(), store.secret):
            return render_template("sign_in.html", problem="That is not this study's secret."), 403
        session["results_until"] = time.time() + _SECONDS_SIGNED_IN
        return onward()

    @pages.post("/sign-out")
    def sign_out() -> ResponseReturnValue:
        del session["results_until"]
        return onward()

    @pages.get("")
    def results() -> ResponseReturnValue:
        parts = {role: _facts(store, role) for role in ROLES if role in store.study.roles}
        return render_template("results.html", parts=parts)

    @pages.get("/<any(customer, assistant):role>.<any(jsonl, csv):suffix>")
    def download(role: str, suffix: str) -> ResponseReturnValue:
        with tempfile.TemporaryDirectory() as folder:
            try:
                export(store, role, file := Path(folder, f"{role}.{suffix}"))
            except InputError:
                abort(409, "There is no dialogue to export yet.")
            return send_file(io.BytesIO(file.read_bytes()), as_attachment=True, download_name=file.name)

    @pages.route("/delete/<int(max=1000000000):number>", methods=["GET", "POST"])
    def delete(number: int) -> ResponseReturnValue:
        if request.method != "POST":
            return render_template("delete.html", number=number)
        store.delete(number)
        return onward()

    return pages


def _facts(store: Store, role: str) -> dict[str, Any]:
    rows = table(store, role)
    by_agent = {agent: [row for row in rows if row["agent"] == agent] for agent in store.study.agents}
    groups = by_agent if role == "customer" else {"everybody": rows}
    return {
        "people": store.participants(role),
        "rounds_done": Counter(row["participant"] for row in rows if row["rating"] is not None),
        "rows": rows,
        "by_agent": by_agent,
        "outcomes": {m: {name: outcome(own, m) for name, own in groups.items()} for m in MEASURES[role]},
    }
