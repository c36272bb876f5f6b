"""The when-to-ask exam."""

from __future__ import annotations

from garden_gym import GardenShopTextEnv
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._solver import DEFAULT_BUDGET, shared_solver
from garden_gym._support import StrPath, check_count

from .._evaluate import Progress, no_progress
from .._shop import Shop
from .candidates import Examinee, make_candidate
from .records import open_records
from .report import ExamResult, grade
from .sitting import Sitting
from .unreadable import unreadable_notes

DEFAULT_EPISODES = 200
MAX_EPISODES = 1_000_000
MAX_CONCURRENCY = 256


def exam(
    agent: Examinee,
    *,
    catalog: CatalogSource = "garden",
    population: PopulationSource | None = None,
    assumed: PopulationSource | None = None,
    rules: str | None = None,
    max_turns: int | None = None,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    log: StrPath | None = None,
    concurrency: int = 1,
    name: str | None = None,
    worst: int = 3,
    budget: int = DEFAULT_BUDGET,
    progress: Progress = no_progress,
) -> ExamResult:
    """Serve the customers of `evaluate(seed=seed)` through text, and grade every turn.

    `agent` is a function from chat messages to text, a `ChatEndpoint`, a `LocalModel`, a policy, or a spec
    such as "voi:threshold=0.2". A chat agent serves `concurrency` customers at once, from as many threads.
    With `log`, every reply is saved as it arrives, and the same call carries on where it stopped.
    `name` labels the agent in the log, and must match to resume. The agent is told of the `assumed`
    population, by default the one that it meets.
    """
    episodes, seed = check_count("episodes", episodes, 1, MAX_EPISODES), check_count("seed", seed)
    concurrency = check_count("concurrency", concurrency, 1, MAX_CONCURRENCY)
    worst, budget = check_count("worst", worst), check_count("budget", budget, 1)
    env = GardenShopTextEnv(catalog, population, max_turns=max_turns, rules=rules)
    told = (
        env
        if assumed is None
        else GardenShopTextEnv(env.catalog, assumed, max_turns=max_turns, rules=env.rules)
    )
    env.briefing, candidate = told.briefing, make_candidate(agent, name, told, budget)
    with open_records(log, env, seed, candidate.settings) as records:
        resumed = sum(episode < episodes for episode in records.finished)
        sitting = Sitting(candidate, records, concurrency, progress)
        sitting.run(env, episodes, seed)
    dialogues = tuple(records.finished[episode] for episode in range(episodes) if episode in records.finished)
    solver = shared_solver(*Shop.of(env), budget)
    graded = grade(dialogues, solver, worst, progress)
    advice = unreadable_notes(graded["unreadable_causes"], graded["turns"], candidate.settings)
    return ExamResult(
        agent=candidate.name,
        **Shop.of(env)._asdict(),
        seed=seed,
        settings=candidate.settings,
        episodes=len(dialogues),
        unfinished=episodes - len(dialogues),
        resumed=resumed,
        dialogues=dialogues,
        transport_failures=dict(sorted(sitting.failures.items())),
        rejected=sitting.rejected,
        notes=(*records.notes, *advice),
        **graded,
    )
