"""The advisor on 10,000 combinations × 10 attributes: its time, its memory, and its lead over `voi`."""

import resource
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from shops import grid_catalog

from garden_gym import Solver
from garden_gym.agents import VOI, Advisor
from garden_gym.experiments import sample_dialogues
from garden_gym.experiments._statistics import estimate

SIZES = [5, 4, 3, 6, 3, 4, 5, 2, 3, 4]
THRESHOLDS = [0, 0.002, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 1]
EPISODES = {"realistic": 1_500, "llm-like": 300}
CATALOGS = {"equal": grid_catalog(10_000, SIZES, skew=0), "1/rank": grid_catalog(10_000, SIZES, skew=1)}


def slowest_advice(catalog, population):
    times = []
    for stated, answers in [({}, {}), ({"a0": "v0"}, {}), ({"a0": "v1"}, {"a3": "v2"})]:
        start = time.process_time()
        Advisor(catalog, population).advise(stated, answers=answers)
        times.append(time.process_time() - start)
    return max(times)


def compare(catalog, population):
    def ratings(agent):
        dialogues = sample_dialogues(agent, EPISODES[population], catalog=catalog, population=population)
        return [dialogue.rating for dialogue in dialogues]

    # The best threshold is picked on the very customers that it is compared on, which favours it.
    rivals = {threshold: ratings(VOI(threshold=threshold, tell="first")) for threshold in THRESHOLDS}
    best, own = (
        max(rivals, key=lambda threshold: sum(rivals[threshold])),
        ratings(Advisor(catalog, population)),
    )
    lead = estimate([a - b for a, b in zip(own, rivals[best], strict=True)])
    low, high = Solver(catalog, population).bounds
    return (
        f"advisor {estimate(own).mean:.3f}, voi at {best} {estimate(rivals[best]).mean:.3f}, "
        f"lead {lead.mean:+.3f} ±{lead.margin:.3f}; optimum in [{low:.3f}, {high:.3f}]"
    )


if __name__ == "__main__":
    cases = [(name, population) for name in CATALOGS for population in EPISODES]
    slowest = max(slowest_advice(CATALOGS[name], population) for name, population in cases)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )
    print(f"slowest advice {slowest:.2f} s; peak memory {megabytes:.0f} MB", flush=True)
    for name, population in cases:
        print(f"popularity {name}, {population}: {compare(CATALOGS[name], population)}", flush=True)
