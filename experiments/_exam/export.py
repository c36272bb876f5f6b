"""Optimal dialogues as chat transcripts for fine-tuning."""

from __future__ import annotations

from collections.abc import Iterator

from garden_gym import GardenShopTextEnv, Solver
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._solver import DEFAULT_BUDGET, shared_solver
from garden_gym._support import check_count
from garden_gym._text import call_text, tools_for, with_tool_calls
from garden_gym._text.parser import Names, names_of

from .._evaluate import MAX_EPISODES

ChatRecord = dict[str, object]


def optimal_chats(
    episodes: int,
    *,
    catalog: CatalogSource = "garden",
    population: PopulationSource | None = None,
    rules: str | None = None,
    max_turns: int | None = None,
    seed: int = 1,
    tools: bool = False,
    budget: int = DEFAULT_BUDGET,
) -> Iterator[ChatRecord]:
    """The optimal agent's dialogues as `{"messages": [...]}`, worded as in the exam.

    The default seed is not the exam's, so the customers differ. With `tools`, actions are tool calls.
    Beyond the solver's `budget`, they are those of a bounded lookahead, and may not be optimal.
    """
    env = GardenShopTextEnv(catalog, population, max_turns=max_turns, rules=rules)
    solver = shared_solver(env.catalog, env.population, env.max_turns, check_count("budget", budget, 1))
    seed = check_count("seed", seed)
    episodes = check_count("episodes", episodes, 1, MAX_EPISODES)
    return (_chat(env, solver, None if episode else seed, tools) for episode in range(episodes))


def _chat(env: GardenShopTextEnv, solver: Solver, seed: int | None, tools: bool) -> ChatRecord:
    names, over = names_of(env.catalog, env.rules), False
    env.reset(seed=seed)
    while not over:
        action = solver.appraise(env.view()).best_action
        over = env.step(_call(names, action) if tools else names.command(action))[2]
    messages = env.messages()
    if messages[-1]["role"] == "user":  # Trainers want the assistant to speak last.
        messages.pop()
    if tools:
        return {"messages": with_tool_calls(messages), "tools": tools_for(messages)}
    return {"messages": messages}


def _call(names: Names, action: int) -> str:
    kind, label = names.catalog.actions.kind(action), names.labels[action]
    return call_text(kind, {"ask": {"attribute": label}, "recommend": {"item": label}}.get(kind, {}))
