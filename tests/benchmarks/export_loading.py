"""CPU time and peak memory to load a Shopify export of 50,000 variants, against one of 5,000."""

import sys
import tempfile
import time
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from shop_export import ATTRIBUTES, write_export

from garden_gym import load_catalog


def cost(load):
    seconds = min(timeit.repeat(load, timer=time.process_time, number=1, repeat=3))
    tracemalloc.start()
    load()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 2**20


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        costs = []
        for variants in (5_000, 50_000):
            path = Path(folder, f"shop-{variants}.csv")
            orders = write_export(path, variants, seed=0)
            costs.append(cost(partial(load_catalog, path, attributes=ATTRIBUTES, sales=orders)))
            print(f"{variants:,} variants and their orders: {costs[-1][0]:.2f} s, {costs[-1][1]:.0f} MB")
    print(f"ratios: {costs[1][0] / costs[0][0]:.1f} in time, {costs[1][1] / costs[0][1]:.1f} in memory")
