"""Meeting other customers with agents that stay as they are."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from garden_gym import Population
from garden_gym.agents import best_script

from .._evaluate import Agent, Evaluation, Progress, Script, evaluate, no_progress
from .._shop import Shop

_FILE_SPEC = re.compile(r"(sb3:)(.+)()|()(.+\.py)(:[^\W\d].*)")


@dataclass(frozen=True, kw_only=True)
class Lineup:
    """Agents in one shop. Those that need a population assume that of `assumed`, whoever they meet."""

    agents: Mapping[str, Agent]
    assumed: Shop
    episodes: int | None
    seed: int
    budget: int
    keep_going: bool

    def meet(self, population: Population, progress: Progress = no_progress) -> Evaluation:
        """Evaluate fresh agents, so that nothing they learned from other customers carries over."""
        policies = {
            name: self.assumed.policy(_fresh(agent), self.budget) for name, agent in self.agents.items()
        }
        return evaluate(
            policies,
            **self.assumed._replace(population=population)._asdict(),
            episodes=self.episodes,
            seed=self.seed,
            budget=self.budget,
            keep_going=self.keep_going,
            progress=progress,
        )

    def best_script(self) -> Script | None:
        """What the agent `best-script` does, if it is one of them."""
        for name, agent in self.agents.items():
            if agent == "best-script":
                script = best_script(**self.assumed._asdict(), budget=self.budget)
                return Script(
                    agent=name,
                    description=script.describe(self.assumed.catalog, self.assumed.population.rules),
                )
        return None


def anchored(agent: Agent) -> Agent:
    """A spec whose file is found from any folder, since a worker may have started in another."""
    match = _FILE_SPEC.fullmatch(agent.strip()) if isinstance(agent, str) else None
    if match is None:
        return agent
    before, path, after = (part for part in match.groups() if part is not None)
    return f"{before}{os.path.abspath(path)}{after}" if os.path.isfile(path) else agent


def _fresh(agent: Agent) -> Agent:
    if getattr(agent, "pure", False) is True:
        return agent
    try:
        return copy.deepcopy(agent)
    except (TypeError, RuntimeError, copy.Error):  # It holds a lock or a connection, so it has to be shared.
        return agent
