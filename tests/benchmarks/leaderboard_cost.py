"""The built-in leaderboard's CPU time against the solve's, on a generated export or on the tables named."""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from shop_export import ATTRIBUTES, write_export

from garden_gym import Solver, load_catalog
from garden_gym.experiments import evaluate


def compare(catalog, rules):
    start = time.process_time()
    low, high = Solver(catalog, rules=rules).bounds
    solve = time.process_time() - start
    print(f"{catalog.name}, {rules}: the solve {solve:.1f} s ({low:.3f} to {high:.3f})", end="", flush=True)
    evaluate(catalog=catalog, rules=rules)  # It solves the shop again.
    board = time.process_time() - start - solve
    print(f", the leaderboard {board:.1f} s, {board / solve:.1f}×", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sales = write_export(f"{folder}/export.csv", 1_300)
        export = load_catalog(f"{folder}/export.csv", attributes=ATTRIBUTES, sales=sales)
    for table in list(map(load_catalog, sys.argv[1:])) or [export]:
        compare(table, "v0")
        compare(table, "v1")
