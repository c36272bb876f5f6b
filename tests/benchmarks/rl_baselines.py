"""The table and the picture of docs/rl.md: python tests/benchmarks/rl_baselines.py FOLDER PICTURE.

Each algorithm is trained on seeds 0 to 4 in FOLDER/ALGO-SEED. Runs that are already there are resumed.
"""

import statistics
import sys
from pathlib import Path

from garden_gym.experiments import train
from garden_gym.experiments._output.plotting import COLORS, new_plot, save_plot
from garden_gym.experiments._rl.curves import regret_axes
from garden_gym.experiments._rl.settings import RECIPES

if __name__ == "__main__":
    folder, picture = map(Path, sys.argv[1:])
    figure, (axes,) = new_plot()
    for algo, color in zip(RECIPES, COLORS, strict=False):
        finals = []
        for seed in range(5):
            out = folder / f"{algo}-{seed}"
            run = train(out, algo=algo, seed=seed, resume=out.exists())
            assert all(point.method == "exact" for point in run.curve)
            finals.append(run.curve[-1].satisfaction)
            steps, regrets = zip(*((point.steps, point.regret) for point in run.curve), strict=True)
            axes.plot(steps, regrets, color=color, linewidth=1, alpha=0.8, label=None if seed else algo)
        mean, spread = statistics.mean(finals), statistics.stdev(finals)
        print(
            f"| `{algo}` | {run.curve[-1].steps / 1e6:g}M | {mean:.4f} ± {spread:.4f} | "
            f"{min(finals):.4f} | {max(finals):.4f} | {run.optimum - mean:.4f} |"
        )
    regret_axes(axes, f"exact regret against the optimum, {run.optimum:.4f}", 0, 1.5)
    axes.legend(frameon=False, ncols=4, loc="upper right")
    axes.set_title("The garden with simulated realistic customers, 5 seeds each", loc="left", fontsize=11)
    save_plot(figure, picture)
