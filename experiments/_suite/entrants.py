"""Who is scored: one agent, or several runs of one, such as a folder of trained seeds."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from garden_gym import InputError, Policy
from garden_gym._support import fingerprint
from garden_gym.agents import VOI, Optimal

from .._evaluate import Agent, Agents, agent_name, named_agents
from .levels import skill_levels

Entrants = Agents | Mapping[str, Agent | Sequence[Agent]]

BEST_SINGLE = "checklist:ask=entropy,questions=2,sure=0.4,tell=last,hand_over=never"
"""The `best_shared_script` of the first 200 training shops."""
BASELINES = {
    "direct": "direct",
    "best single checklist": BEST_SINGLE,
    **{spec: spec for spec in ("rule-of-thumb", "best-script", "voi", "lookahead:depth=1", "optimal")},
}


class Run(NamedTuple):
    """`digest` covers a spec and the files that it names. An object has none, and is never resumed."""

    name: str
    agent: Agent
    digest: str | None


class Entrant(NamedTuple):
    """A `reference` is given the rules."""

    name: str
    runs: tuple[Run, ...]
    reference: bool = False


def enter(agents: Entrants) -> list[Entrant]:
    """The entrants, the references last. A spec that names nothing is refused here, before any work."""
    entrants = []
    for name, given in named_agents(cast(Agents, agents)).items():
        members = list(given) if isinstance(given, list | tuple) else _models_in(given) or [given]
        if not members:
            raise InputError(f"agent {name!r} has no runs")
        policies = [_first_build(member) for member in members]
        runs = (
            Run(
                f"{name}, run {number} ({agent_name(member)})" if members[1:] else name,
                member,
                _digest(member),
            )
            for number, member in enumerate(members, 1)
        )
        entrants.append(Entrant(name, tuple(runs), isinstance(policies[0], Optimal | VOI)))
    return sorted(entrants, key=lambda entrant: entrant.reference)


def _models_in(agent: Agent) -> list[Agent]:
    """The specs of the models in a folder, if the agent names one. A bare word may be a built-in's name."""
    if not isinstance(agent, str) or not os.path.isdir(path := agent.removeprefix("sb3:")):
        return []
    models = sorted(Path(path).glob("*/model.zip")) or sorted(Path(path).glob("[!.]*.zip"))
    if not models and (path != agent or "/" in path):
        raise InputError(f"{path} holds no trained models: it needs SEED/model.zip or SEED.zip for each seed")
    return [f"sb3:{model}" for model in models]


def _first_build(agent: Agent) -> Policy | None:
    """A problem that is the same in every shop lies with the spec. Any other is reported shop by shop."""
    problems = {}
    for level in skill_levels():
        try:
            return level.assumed.policy(agent)
        except InputError as error:
            problems[str(error)] = error
    if len(problems) == 1:
        raise problems.popitem()[1]
    return None


def _digest(agent: Agent) -> str | None:
    if not isinstance(agent, str):
        return None
    first, _, rest = agent.partition(":")
    module = getattr(sys.modules.get(first), "__file__", None) if rest else None
    files = filter(os.path.isfile, [module or "", rest, agent.rpartition(":")[0], *re.split("[:,=]", agent)])
    return fingerprint([agent, *(hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in files)])
