"""The dialogues of an audit: those to score, and others to calibrate on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from garden_gym import Catalog, Dialogue, InputError, Log, Population
from garden_gym._core import Caller
from garden_gym._io.shops import CatalogSource
from garden_gym._io.tables import counted
from garden_gym._support import StrPath, check_count

from ..._evaluate import Agents, Player, Progress, named_agents
from ..._fit import check_ratings
from ..._logs import load_log, log_notes
from ..._shop import Shop
from ..ranking import SEVEN_AGENTS, V1_AGENTS
from .judges import MIN_RATED, true_score

MAX_EPISODES = 100_000

Truth = Literal["satisfaction", "rating", "success"]
Split = tuple[dict[str, list[Dialogue]], list[Dialogue]]


class Material(NamedTuple):
    """`load` gives each agent's dialogues to score, and those for calibration.

    If they are `paired`, every agent met the same customers in the same order.
    """

    catalog: Catalog
    population: Population | None
    paired: bool
    load: Callable[[], Split]
    rules: str
    notes: tuple[str, ...] = ()
    truth: Truth = "satisfaction"


def from_simulation(
    agents: Agents | None, shop: Shop, episodes: int, calibration: int, seed: int, progress: Progress
) -> Material:
    """The agents share the calibration dialogues evenly, each with customers of its own."""
    env = shop.env()
    check_count("episodes", episodes, 1, MAX_EPISODES)
    named = named_agents((SEVEN_AGENTS if env.rules == "v0" else V1_AGENTS) if agents is None else agents)
    callers = [Caller(shop.policy(agent), name) for name, agent in named.items()]

    def load() -> Split:
        scored: dict[str, list[Dialogue]] = {caller.name: [] for caller in callers}
        training: list[Dialogue] = []
        other_seeds = np.random.SeedSequence([seed, 1]).generate_state(len(callers), np.uint64).tolist()
        for number, caller in enumerate(callers):
            player = Player(caller)
            for dialogue, _ in player.run(env, episodes, seed):
                scored[caller.name].append(dialogue)
                if dialogue.episode % 20 == 0:
                    progress(
                        "playing dialogues", number * episodes + dialogue.episode, len(callers) * episodes
                    )
            share = len(range(number, calibration, len(callers)))
            training += [dialogue for dialogue, _ in player.run(env, share, other_seeds[number])]
        return scored, training

    return Material(env.catalog, env.population, True, load, env.rules)


def from_log(
    source: StrPath | Log, catalog: CatalogSource | None, most: int | None, calibration: int, seed: int
) -> Material:
    """Of each agent's rated dialogues, up to half go to calibration and `most` are scored, at random."""
    log = load_log(source, catalog=catalog)
    notes = log_notes(log)
    rated, truth = _rated(log, notes)
    scored: dict[str, list[Dialogue]] = {dialogue.agent: [] for dialogue in rated}
    training: list[Dialogue] = []
    seen = dict.fromkeys(scored, 0)
    for index in np.random.default_rng(seed).permutation(len(rated)).tolist():
        dialogue = rated[index]
        seen[dialogue.agent] += 1
        spare = seen[dialogue.agent] % 2 == 0 and len(training) < calibration
        (training if spare else scored[dialogue.agent]).append(dialogue)
    if calibration and len(training) < MIN_RATED:
        raise InputError(
            f"the log has {counted(len(rated), 'rated dialogue')}, too few to spare {MIN_RATED} for "
            "calibration: audit only other judges, as with --judge zero-shot"
        )
    if len(training) < calibration:
        notes.append(f"Calibrated on {len(training):,} dialogues, half of those rated.")
    if most is not None and max(map(len, scored.values())) > check_count("episodes", most, 1):
        scored = {agent: own[:most] for agent, own in scored.items()}
        notes.append(
            f"Scored at most {most:,} dialogues of each agent, as a model's calls cost (--episodes)."
        )
    return Material(
        log.catalog, log.population, False, lambda: (scored, training), log.rules, tuple(notes), truth
    )


def _rated(log: Log, notes: list[str]) -> tuple[list[Dialogue], Truth]:
    """The dialogues with the best truth that the log has. What was chosen is added to `notes`."""
    finished = [dialogue for dialogue in log.dialogues if dialogue.finished]
    rated = [dialogue for dialogue in finished if true_score(dialogue) is not None]
    known = rated or [
        replace(d, rating=float(bool(d.right))) for d in finished if d.left or d.right is not None
    ]
    if not rated and all(dialogue.left for dialogue in known):
        raise InputError("the log holds no finished dialogue with an outcome or a rating to audit against")
    if left_out := len(log.dialogues) - len(known):
        lacking = "unfinished or unrated dialogue" if rated else "dialogue"
        notes.append(f"Left out {counted(left_out, lacking)}{' with no known outcome' * (not rated)}.")
    if not rated:
        notes.append("No dialogue has a rating, so the judges are held against success: 1 for a right item.")
        return known, "success"
    checked = check_ratings(rated)
    notes += checked.notes
    if usable := [dialogue for dialogue in checked.dialogues if true_score(dialogue) is not None]:
        return usable, "satisfaction"
    # Ranks and correlations need no particular scale, only the same one throughout.
    notes.append("The judges are held against the ratings as they are.")
    return rated, "rating"
