"""The participants' pages. A role has one address, which shows the present state and takes every form."""

from __future__ import annotations

import random
from collections.abc import Callable
from concurrent.futures import TimeoutError as StillWorking
from contextlib import suppress

from flask import Blueprint, abort, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from garden_gym import InputError

from .. import MAX_ROUNDS, PERSON, AssistantRole, CustomerRole, Move, Participant, Staff, Store, Visit

_ROLE = "/<any(customer, assistant):role>"
_MAX_LINK_ID = 100
_SECONDS_WAITED = 1.5
"""For the agent, before the page says that it is thinking."""


def participant_pages(store: Store, staff: Staff, most: int, report: Callable[[str], None]) -> Blueprint:
    """The first page, and those of the study's roles."""
    pages, study, customer = Blueprint("participant", __name__), store.study, CustomerRole(store.study)
    roles: dict[str, CustomerRole | AssistantRole] = {
        role: customer if role == "customer" else AssistantRole(study.shop) for role in study.roles
    }

    def identity(role: str) -> tuple[str, str, str]:
        if role not in roles:
            abort(404)
        if role == "customer" and study.id_parameter and "link" not in session:
            abort(400, "Your link lacks your participant id. Please use the whole link that you were given.")
        return role, session["browser"], session.get("link", "")

    def onward(role: str) -> ResponseReturnValue:
        return redirect(url_for(".show", role=role), 303)

    @pages.get("/")
    def index() -> ResponseReturnValue:
        if link := study.id_parameter and request.args.get(study.id_parameter, "").strip():
            if len(link) > _MAX_LINK_ID or not link.isprintable():
                abort(400, f"A participant id is one line of at most {_MAX_LINK_ID} characters.")
            session["link"] = link
        return render_template("index.html") if "assistant" in roles else onward("customer")

    @pages.post(f"{_ROLE}/join")
    def join(role: str) -> ResponseReturnValue:
        who = identity(role)
        if role == "customer" and "agree" not in request.form:
            return render_template("consent.html", problem="To take part, tick the box."), 400
        try:
            store.join(*who, most)
        except InputError as error:
            abort(409, str(error))
        return onward(role)

    @pages.get(_ROLE)
    def show(role: str) -> ResponseReturnValue:
        if (person := store.find(*identity(role))) is None:
            return render_template("consent.html" if role == "customer" else "index.html")
        visit = store.latest(person.number)
        agents, rounds = (study.agents, study.rounds) if role == "customer" else ([PERSON], MAX_ROUNDS)
        if visit is None or (visit.stage == "done" and visit.round < rounds):
            fresh = roles[role].begin(random.getrandbits(32))
            store.begin(person.number, visit.round + 1 if visit else 1, fresh, agents)
        elif visit.stage == "thinking":
            call_agent(visit)
        visit = store.latest(person.number)  # None if they have just been deleted.
        return page(person, visit) if visit else onward(role)

    @pages.post(_ROLE)
    def act(role: str) -> ResponseReturnValue:
        person = store.find(*identity(role))
        visit = person and store.latest(person.number)
        if person and visit and request.form.get("step") == f"{visit.id}-{visit.step}":
            try:
                store.advance(roles[role].advance(visit, request.form))
            except InputError as error:
                return page(person, visit, str(error)), 400
        return onward(role)

    def call_agent(visit: Visit) -> None:
        def keep(move: Move) -> None:
            store.advance(customer.moved(visit, move))
            if move.action is None:
                report(f"With participant {visit.participant}, agent {visit.agent!r} {move.failure}.")

        if working := staff.ask(visit, keep):
            with suppress(StillWorking):
                working.result(_SECONDS_WAITED)

    def page(person: Participant, visit: Visit, problem: str = "") -> str:
        rounds = store.visits_of(person.number) if visit.review else []
        facts = {"person": person, "visit": visit, "problem": problem, "rounds": rounds}
        return render_template(f"{person.role}.html", role=roles[person.role], **facts)

    return pages
